"""The TeX that an audit knows without being told."""

from derive.audit.source.tokens import CLASSES


def words(names: str) -> set[str]:
    return set(names.split())


def _commands(names: str) -> set[str]:
    return {f"\\{name}" for name in words(names)}


def _same(target: str, names: str) -> dict[str, str]:
    return dict.fromkeys(_commands(names), target)


def _of_class(*kinds: str) -> set[str]:
    return {name for name, kind in CLASSES.items() if kind in kinds}


SYNONYMS = {
    **_same(r"\frac", "dfrac tfrac cfrac nicefrac sfrac"),
    **_same(r"\mid", "arrowvert shortmid"),
    **_same(r"\binom", "dbinom tbinom"),
    **_same(r"\nabla", "triangledown bigtriangledown"),
    **_same(
        r"\mathbf",
        "boldsymbol bm pmb bold symbf mathbfit symbfit symbfup mathbold vec overrightarrow",
    ),
    **_same(r"\mathrm", "mathit mathsf mathtt mathup mathnormal symup symit"),
    **_same(r"\mathbb", "mathbbm mathbbmss mathbbold mathds symbb vvmathbb vmathbb varmathbb Bbb"),
    **_same(r"\dots", "ldots cdots dotsb dotsc dotsm dotsi dotso hdots mathellipsis"),
    **_same(r"\cdot", "times cdotp centerdot"),
    **_same(":=", "coloneqq coloneq colonequals triangleq doteq defeq eqdef Coloneqq"),
    **_same(r"\propto", "varpropto"),
    **_same(r"\approx", "approxeq"),
    **_same(r"\int", "idotsint oint bigint bigints bigintss bigintsss bigintssss"),
    **_same(r"\otimes", "bigotimes"),
    **_same("=:", "eqqcolon eqcolon equalscolon"),
    **_same(r"\implies", "Rightarrow Longrightarrow therefore"),
    **_same(r"\iff", "Leftrightarrow Longleftrightarrow Leftarrow impliedby longleftrightarrow"),
    **_same(r"\to", "rightarrow longrightarrow mapsto longmapsto"),
    **_same(r"\leftarrow", "gets longleftarrow"),
    **_same(r"\le", "leq leqq leqslant"),
    **_same(r"\ge", "geq geqq geqslant"),
    **_same(r"\top", "intercal"),
    **_same(r"\quad", "qquad"),
    **_same(r"\infty", "infin"),
    **_same(r"\hat", "widehat Hat"),
    **_same(r"\tilde", "widetilde Tilde"),
    **_same(r"\bar", "overline widebar overbar Bar"),
    **_same(r"\perp", "indep independent Perp upmodels"),
    **_same(r"\setminus", "backslash smallsetminus"),
    **_same(r"\langle", "llangle"),
    **_same(r"\rangle", "rrangle"),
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
    **_same(r"\pi", "uppi"),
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
    *_commands("displaylimits enskip hline linebreak nolinebreak break footnotemark null"),
    *_commands("LARGE huge Huge leavevmode smallskip medskip bigskip phantomsection selectfont"),
    "\\",
    "~",
}
# Commands whose one argument is not part of the mathematics.
DROPPED = _commands("color hspace vspace mspace phantom hphantom vphantom tag noalign footnote")
DROPPED |= _commands("index marginnote marginpar footnotetext require stepcounter refstepcounter")
KERNS = _commands("mkern kern mskip hskip")
REFERENCES = _commands("ref eqref cref Cref autoref vref labelcref prettyref zcref")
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
ACCENTS = _of_class("accent") - {*SYNONYMS, *WRAPPERS, r"\not"}
ACCENTS |= _commands(
    "hat tilde bar check breve widecheck overleftarrow overleftrightarrow utilde undertilde"
)
SWITCHES = {r"\bf": r"\mathbf", r"\cal": r"\mathcal", **_same(r"\mathrm", "rm it tt sf sc sl em")}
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
IMPLICATIONS = _commands("implies iff")
DOTS = _commands("dots vdots ddots iddots")
RELATIONS = {*EQUALITIES, *ORDERS, *_commands("ne to in notin propto sim perp"), *_of_class("rel")}
RELATIONS -= {*SYNONYMS, *IMPLICATIONS, *DOTS, *_commands("mid not because")}
OPERATORS = {"+", "-", "/", "*", *_commands("cdot pm mp otimes odot")}
SIGNS = {
    *RELATIONS,
    *OPERATORS,
    *IMPLICATIONS,
    *BRACKETS,
    *CLOSERS,
    *_commands("lvert lVert mid quad dots over choose not top forall land wedge"),
    *_commands("sum prod int lim limsup liminf partial nabla"),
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

_SHAPES = _commands("triangle blacktriangle square blacksquare Box bullet diamond lozenge bigstar")
LETTERS = GREEK | _SHAPES | _of_class("alpha") | _commands("E P Pr Var var Cov cov infty hbar")
LETTERS |= _commands("clubsuit diamondsuit heartsuit spadesuit dagger ddagger Diamond")
LETTERS |= {rf"\{kind}{name[1:]}" for name in (*GREEK, r"\pi") for kind in ("var", "up")}
OPERATOR_WORDS = COMMAND_FUNCTIONS | words("sup inf arg argmax argmin det lg tr Tr sech csch sgn")
OPERATOR_WORDS |= words("dim ker deg gcd rank diag erf")
# Signs that make a formula one about something other than numbers.
FOREIGN = dict.fromkeys(
    _of_class("bin", "op") - LETTERS - {*SIGNS, *SYNONYMS}, "an operation of its own"
)
FOREIGN |= {
    f"\\{name}": what
    for what, names in {
        "sets": "cup cap bigcup bigcap setminus emptyset varnothing subset subseteq supset",
        "logic": "lor vee neg lnot exists land wedge forall",
        "an operation of its own": "star bot bigtimes",
        "remainders": "mod bmod",
    }.items()
    for name in names.split()
}
del FOREIGN[r"\circ"], FOREIGN[r"\circledcirc"]  # between arrays, they multiply entries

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
CASES = words("cases dcases rcases drcases")
KNOWN = {*SYNONYMS, *WRAPPERS, *FONTS, *ACCENTS, *SIZES, *SIGNS}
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
