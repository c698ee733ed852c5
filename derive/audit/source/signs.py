"""The TeX that an audit knows without being told."""


def words(names: str) -> set[str]:
    return set(names.split())


def _commands(names: str) -> set[str]:
    return {f"\\{name}" for name in words(names)}


def _same(target: str, names: str) -> dict[str, str]:
    return dict.fromkeys(_commands(names), target)


SYNONYMS = {
    **_same(r"\frac", "dfrac tfrac cfrac nicefrac sfrac"),
    **_same(r"\mid", "arrowvert"),
    **_same(r"\binom", "dbinom tbinom"),
    **_same(r"\nabla", "triangledown bigtriangledown"),
    **_same(r"\mathbf", "boldsymbol bm pmb bold symbf mathbfit vec overrightarrow"),
    **_same(r"\mathrm", "mathit mathsf mathtt mathup mathnormal"),
    **_same(r"\mathbb", "mathbbm mathds Bbb"),
    **_same(r"\dots", "ldots cdots dotsb dotsc dotsm"),
    **_same(r"\cdot", "times cdotp centerdot"),
    **_same(":=", "coloneqq coloneq colonequals triangleq doteq defeq eqdef"),
    **_same(r"\propto", "varpropto"),
    **_same(r"\approx", "approxeq"),
    **_same(r"\int", "idotsint oint"),
    **_same(r"\otimes", "bigotimes"),
    **_same("=:", "eqqcolon eqcolon"),
    **_same(r"\implies", "Rightarrow Longrightarrow therefore"),
    **_same(r"\iff", "Leftrightarrow Longleftrightarrow"),
    **_same(r"\to", "rightarrow longrightarrow mapsto"),
    **_same(r"\le", "leq leqslant"),
    **_same(r"\ge", "geq geqslant"),
    **_same(r"\top", "intercal"),
    **_same(r"\quad", "qquad"),
    **_same(r"\infty", "infin"),
    **_same(r"\hat", "widehat"),
    **_same(r"\tilde", "widetilde"),
    **_same(r"\bar", "overline"),
    **_same(r"\ne", "neq"),
    **_same("*", "ast star"),
    **_same("/", "div slash"),
    **_same("|", "vert"),
    **_same(r"\|", "Vert parallel"),
    **_same(":", "colon vcentcolon"),
    **_same(r"\operatorname", "operatornamewithlimits"),
    **_same("<", "lt"),
    **_same(">", "gt"),
    **_same("(", "lparen"),
    **_same(")", "rparen"),
    **_same("[", "lbrack llbracket"),
    **_same("]", "rbrack rrbracket"),
    **_same(r"\{", "lbrace"),
    **_same(r"\}", "rbrace"),
    **_same(r"\left", "mleft"),
    **_same(r"\right", "mright"),
    **_same("\\\\", "cr newline"),
    **_same("'", "prime"),
}


def spellings(signs: set[str]) -> set[str]:
    return signs | {name for name, same in SYNONYMS.items() if same in signs}


IGNORED = {
    *_commands(", ; : ! > / par displaystyle textstyle scriptstyle scriptscriptstyle limits"),
    *_commands("nolimits nonumber notag enspace thinspace medspace thickspace negthinspace space"),
    *_commands("negmedspace negthickspace allowbreak nobreak displaybreak strut mathstrut hfill"),
    *_commands("xspace relax protect qedhere small footnotesize large normalsize MoveEqLeft"),
    *_commands("normalfont qed centering noindent delimsize hookrightarrow mathsmaller mathlarger"),
    *_commands("scriptsize tiny Large boldmath unboldmath unskip ignorespaces nonscript pagebreak"),
    *_commands("makeatletter makeatother begingroup endgroup allowdisplaybreaks newpage hfil"),
    r"\displaylimits",
    "\\",
    "~",
}
# Commands whose one argument is not part of the mathematics.
DROPPED = _commands("color hspace vspace mspace phantom hphantom vphantom tag noalign footnote")
DROPPED |= _commands("index marginnote marginpar footnotetext require")
KERNS = _commands("mkern kern mskip hskip")
REFERENCES = _commands("ref eqref cref Cref autoref vref labelcref")
# Commands that print their last argument as it is, after this many others.
WRAPPERS = {
    **dict.fromkeys(_commands("boxed smash ensuremath underline mathclap mathllap mathrlap"), 0),
    **dict.fromkeys(_commands("mathop mathrel mathbin mathord mathopen mathclose substack"), 0),
    **dict.fromkeys(_commands("lefteqn shoveleft shoveright Aboxed fbox rlap llap clap"), 0),
    **dict.fromkeys(_commands("cancel bcancel xcancel sout mathinner mathpunct framebox"), 0),
    **dict.fromkeys(_commands("cancelto raisebox scalebox tikzmarknode hyperlink"), 1),
    **dict.fromkeys(_commands("resizebox fcolorbox"), 2),
    r"\mathchoice": 3,
    **dict.fromkeys(_commands("textcolor mathcolor colorbox overset underset stackrel"), 1),
}
FONTS = _commands("mathbf mathrm mathcal mathbb mathscr mathfrak operatorname")
ACCENTS = _commands("hat tilde bar dot ddot check breve")
SWITCHES = {r"\bf": r"\mathbf", r"\rm": r"\mathrm", r"\cal": r"\mathcal", r"\it": r"\mathrm"}
SWITCHES |= {r"\tt": r"\mathrm", r"\sf": r"\mathrm"}
SIZES = _commands("left right middle") | {
    f"\\{size}{side}" for size in ("big", "Big", "bigg", "Bigg") for side in ("", "l", "r", "m")
}
SIDED = {"|": (r"\lvert", r"\rvert"), r"\|": (r"\lVert", r"\rVert"), ".": (r"\left.", r"\right.")}

BRACKETS = {
    "(": ")",
    "[": "]",
    r"\{": r"\}",
    r"\langle": r"\rangle",
    r"\lfloor": r"\rfloor",
    r"\lceil": r"\rceil",
}
PAIRS = {**BRACKETS, "|": "|", r"\|": r"\|", r"\left.": r"\right|"}
CLOSERS = {*BRACKETS.values(), "|", r"\|", r"\rvert", r"\rVert"}

EQUALITIES = {"=", ":=", "=:", r"\equiv"}
ORDERS = {"<": "<", ">": ">", r"\le": "<=", r"\ge": ">="}
RELATIONS = {*EQUALITIES, *ORDERS, *_commands("ne approx sim simeq propto in notin to ll gg cong")}
RELATIONS |= {*_commands("succ succeq prec preceq lesssim gtrsim asymp perp")}
OPERATORS = {"+", "-", "/", "*", *_commands("cdot pm mp otimes odot")}
IMPLICATIONS = _commands("implies iff")
SIGNS = {
    *RELATIONS,
    *OPERATORS,
    *IMPLICATIONS,
    *BRACKETS,
    *CLOSERS,
    *_commands("lvert lVert mid quad dots over choose not top forall land wedge"),
    *_commands("sum prod int lim partial nabla"),
}

COMMAND_FUNCTIONS = words(
    "exp ln log sin cos tan cot sec csc sinh cosh tanh coth arcsin arccos arctan max min"
)
# Names that authors also type as plain letters, with no backslash.
PLAIN_FUNCTIONS = COMMAND_FUNCTIONS | words("erf erfc ierf erfinv sign sgn sigmoid logit")
GREEK = _commands(
    "alpha beta gamma delta epsilon varepsilon zeta eta theta vartheta iota kappa lambda mu nu xi "
    "rho varrho sigma tau upsilon phi varphi chi psi omega ell "
    "Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"
)

TEXTS = _commands("text textrm textnormal textit textbf textsf texttt textsc textup mbox hbox emph")
BOXES = TEXTS | _commands("intertext shortintertext tag raisebox scalebox resizebox fbox colorbox")
HEADINGS = {
    f"\\{name}": level
    for level, name in enumerate(
        ("chapter", "section", "subsection", "subsubsection", "paragraph", "subparagraph")
    )
}
INPUTS = _commands("input include subfile import subimport")
# Displays whose rows are equations of their own.
ROWWISE = words("align alignat flalign gather eqnarray IEEEeqnarray")
LAYOUTS = ROWWISE | words("equation multline aligned alignedat gathered multlined split")
DISPLAYS = LAYOUTS | words("displaymath math dmath empheq")
CASES = words("cases dcases rcases")
# Classes and packages restyle these with TeX's internals, and leave their meaning alone.
FIXED = {
    *_commands("begin end [ ] ( ) label item left right frac sqrt sum prod int lim quad qquad"),
    *(
        f"{edge} {name}{star}"
        for edge in (r"\begin", r"\end")
        for name in DISPLAYS | CASES
        for star in ("", "*")
    ),
    *HEADINGS,
    *REFERENCES,
    r"\cancel",
    r"\cancelto",
    *INPUTS,
    *TEXTS,
    *DROPPED,
    *IGNORED,
    "\\\\",
}
