"""Names have to work at once as Python identifiers, file names and LaTeX labels."""

import keyword
import re
import unicodedata

from derive.core.errors import DerivationError

_DEVICES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)", re.IGNORECASE)
_LONGEST = 100


def check_name(name: object) -> str:
    if not isinstance(name, str):
        raise DerivationError(f"a name must be a string, not {name!r}")
    if not name.isidentifier() or unicodedata.normalize("NFKC", name) != name:
        problem = "it is not a Python identifier; use letters, digits and _, and tex= for print"
    elif keyword.iskeyword(name):
        problem = f"it is a Python keyword; try '{name}_'"
    elif name.startswith("_"):
        problem = "names that start with _ are kept for the generated helpers"
    elif _DEVICES.fullmatch(name):
        problem = "Windows allows no file of that name"
    elif len(name.encode()) > _LONGEST:
        problem = f"it is longer than {_LONGEST} bytes, too long for a file name"
    else:
        return name
    raise DerivationError(f"{name!r} cannot be a name: {problem}")


def check_label(label: str | None) -> str | None:
    if label is not None and not re.fullmatch(r"[A-Za-z0-9:._+/-]+", str(label)):
        raise DerivationError(f"the label {label!r} may hold only ASCII letters, digits and :._+/-")
    return label


def check_tex(tex: str | None) -> str:
    if tex is None:
        return ""
    if not isinstance(tex, str) or not tex.strip():
        raise DerivationError(f"tex must be a non-empty string, not {tex!r}")
    if any(ord(character) < 32 for character in tex):
        raise DerivationError(f'tex={tex!r} holds a control character; write it as r"..."')
    bare = re.sub(r"\\.", "", tex)
    if bare.count("{") != bare.count("}") or set(bare) & set("%$&"):
        raise DerivationError(f"tex={tex!r} has unbalanced braces or an unescaped %, $ or &")
    return tex
