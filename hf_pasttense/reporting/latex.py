"""Converts text to LaTeX that pdfLaTeX, XeLaTeX and LuaLaTeX all typeset without losing a character."""

import re
import unicodedata

PACKAGES = "booktabs,adjustbox,tipa"
# A character without a command is typeset if the current font has it. Otherwise its code point is, with a warning.
FALLBACK_DEFINITION = r"""\providecommand{\CodePoint}[1]{\PackageWarning{hf-pasttense}{No glyph for U+#1}{\tiny[U+#1]}}
\providecommand{\UnicodeChar}[2]{\ifdefined\Umathcode\iffontchar\font"#1\relax#2\else\CodePoint{#1}\fi
  \else\CodePoint{#1}\fi}"""

IPA_SHORTCUTS = dict(
    zip("ɑβɕðɛɸɣɦɪʝʁʎɱŋɔʔʕɾʃθʊʋɯχʏʒəɨʉɜɥɐɒɤɵɘˈːˑ", 'ABCDEFGHIJKLMNOPQRSTUVWXYZ@123456789":;', strict=True)
)
IPA_COMMANDS = {
    "ɡ": "scriptg", "ʌ": "turnv", "ɹ": "turnr", "ʧ": "teshlig", "ʤ": "dyoghlig", "ʦ": "tslig", "ʣ": "dzlig",
    "ʨ": "tctclig", "ʥ": "dctzlig", "ɚ": "rhookschwa", "ɝ": "rhookrevepsilon", "ɞ": "closerevepsilon", "ɶ": "scoelig",
    "ɲ": "ltailn", "ɟ": "bardotlessj", "ɫ": "ltilde", "ɬ": "beltl", "ɮ": "lyoghlig", "ɭ": "rtaill", "ɳ": "rtailn",
    "ɽ": "rtailr", "ʂ": "rtails", "ʈ": "rtailt", "ɖ": "rtaild", "ʐ": "rtailz", "ɻ": "turnrrtail", "ɺ": "turnlonglegr",
    "ʀ": "scr", "ʙ": "scb", "ɢ": "scg", "ɴ": "scn", "ʟ": "scl", "ʜ": "sch", "ħ": "crh", "ʍ": "turnw", "ɰ": "turnmrleg",
    "ʑ": "ctz", "ɧ": "htheng", "ɓ": "htb", "ɗ": "htd", "ʄ": "htbardotlessj", "ɠ": "htg", "ʛ": "htscg", "þ": "thorn",
    "ʡ": "barglotstop", "ʢ": "barrevglotstop", "ʘ": "bullseye", "ǀ": "pipe", "ǁ": "doublepipe", "ǂ": "doublebarpipe",
    "ˌ": "secstress", "˞": "rhoticity", "đ": "crd", "‿": "bottomtiebar{}",
}  # fmt: skip
SYMBOLS = (
    {symbol: f"\\{symbol}" for symbol in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}", '"': r"\texttt{\char34}"}
    | {"`": r"\textasciigrave{}", "–": "--", "—": "---", "…": r"\dots{}", "’": "'", "ʼ": "'", "‘": "`", "ǃ": "!"}
    | {"−": "$-$", "±": r"$\pm$", "ρ": r"$\rho$", "→": r"$\rightarrow$", "∅": r"$\emptyset$", "×": r"$\times$"}
    | {"≠": r"$\neq$", "≤": r"$\leq$", "≥": r"$\geq$", "·": r"$\cdot$", "σ": r"$\sigma$", "†": r"\dag{}"}
    | {"ß": r"\ss{}", "æ": r"\ae{}", "Æ": r"\AE{}", "œ": r"\oe{}", "Œ": r"\OE{}", "ø": r"\o{}", "Ø": r"\O{}"}
    | {"ł": r"\l{}", "Ł": r"\L{}", "ı": r"\i{}"}
    | {symbol: rf"\textipa{{{shortcut}}}" for symbol, shortcut in IPA_SHORTCUTS.items()}
    | {symbol: rf"\textipa{{\text{command}}}" for symbol, command in IPA_COMMANDS.items()}
)
DIACRITICS = {
    "\u0300": "`", "\u0301": "'", "\u0302": "^", "\u0303": "~", "\u0304": "=", "\u0306": "u", "\u0307": ".",
    "\u0308": '"', "\u030a": "r", "\u030b": "H", "\u030c": "v", "\u0323": "d", "\u0327": "c", "\u0331": "b",
    "\u0328": "textpolhook", "\u0325": "textsubring", "\u0329": "textsyllabic", "\u032a": "textsubbridge",
    "\u032f": "textsubarch", "\u0330": "textsubtilde", "\u0324": "textsubumlaut", "\u032c": "textsubwedge",
}  # fmt: skip
MAX_LATIN_CODE_POINT = 0x17F  # the end of Latin Extended-A, which text fonts cover
TIE_BARS = re.compile(r"(.)[\u0361\u035c](.)")


def escape_latex(text: str) -> str:
    """Return `text` as LaTeX source that requires `PACKAGES` and, if it uses `\\UnicodeChar`, `FALLBACK_DEFINITION`."""
    parts = TIE_BARS.split(" ".join(unicodedata.normalize("NFC", text).split()))
    escaped = [_escape_untied(part) for part in parts]
    ties = [rf"\texttoptiebar{{{first}{second}}}" for first, second in zip(escaped[1::3], escaped[2::3], strict=True)]
    return "".join(untied + tie for untied, tie in zip(escaped[::3], [*ties, ""], strict=True))


def _escape_untied(text: str) -> str:
    return "".join(map(_escape_grapheme, re.findall(f".[{''.join(DIACRITICS)}]*", text)))


def _escape_grapheme(grapheme: str) -> str:
    """`grapheme` is one character followed by any of `DIACRITICS`."""
    if grapheme in SYMBOLS:
        return SYMBOLS[grapheme]
    if grapheme.isascii() and grapheme.isprintable():
        return grapheme
    base, *marks = list(unicodedata.normalize("NFD", grapheme))
    is_latin_letter = len(grapheme) == 1 and ord(grapheme) <= MAX_LATIN_CODE_POINT
    is_ipa_letter = base.islower() and (base.isascii() or base in SYMBOLS)  # tipa redefines capitals and digits
    if marks and (is_latin_letter or is_ipa_letter) and set(marks) <= DIACRITICS.keys():
        escaped = _escape_grapheme(base)
        for mark in marks:
            escaped = rf"\{DIACRITICS[mark]}{{{escaped}}}"
        return escaped if is_latin_letter else rf"\textipa{{{escaped}}}"  # a text font may lack a separate accent
    if len(grapheme) == 1 and unicodedata.decomposition(grapheme).startswith("<super>"):
        return rf"\textsuperscript{{{_escape_untied(unicodedata.normalize('NFKC', grapheme))}}}"
    return "".join(
        rf"\UnicodeChar{{{ord(symbol):04X}}}{{{symbol if symbol.isprintable() else ''}}}" for symbol in grapheme
    )
