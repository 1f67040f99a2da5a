"""What each column of a sample sheet or count table is for, and the words that cells may hold."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import lru_cache

from .units import is_unit

# Each column, and the other headings that it goes by, best first.
Known = Mapping[str, Sequence[str]]

DESIGN_COLUMNS: Known = {
    "experiment": ("trial", "run", "exp", "expt"),
    "isolate": ("strain",),
    "compound": (
        *("fungicide", "chemical", "active_ingredient", "active", "ai", "a_i", "product"),
        *("substance", "drug", "inhibitor", "antifungal", "pesticide", "herbicide", "agent"),
    ),
    "dose": ("concentration", "conc", "dosage", "final_concentration", "final_conc", "ppm"),
    "unit": (
        *("units", "dose_unit", "dose_units", "conc_unit", "conc_units"),
        *("concentration_unit", "concentration_units"),
    ),
    "replicate": ("rep", "replication", "repl"),
    "time": ("incubation_time", "time_point", "timepoint", "hours", "hpi", "minutes"),
    "time_unit": ("time_units",),
    "control_name": (),
}
COUNT_COLUMNS: Known = {
    "total": ("spores", "total_spores", "spores_counted", "counted", "conidia", "total_conidia"),
    "germinated": ("germinated_spores", "spores_germinated", "germinated_conidia", "responded"),
    "ungerminated": (
        *("not_germinated", "non_germinated", "nongerminated", "un_germinated"),
        *("ungerminated_spores", "non_germinated_spores", "ungerminated_conidia"),
    ),
}
IMAGE_COLUMN: Known = {"image": ("images", "file", "filename", "path", "folder")}
SHEET_COLUMNS: Known = {
    **IMAGE_COLUMN,
    **DESIGN_COLUMNS,
    "well": ("wells", "well_position"),
    "um_per_px": ("um_per_pixel", "microns_per_px", "microns_per_pixel"),
    "accession": (),
}
_UNIT_OF_HEADING = {"ppm": "ppm", "hours": "h", "hpi": "h", "minutes": "min"}
# "Isolate ID" is the isolate, and "No. of spores" the spores.
_FILLERS = {"no", "nr", "n", "number", "of", "id", "name", "code", "count"}

NAME_COLUMNS = ("experiment", "isolate", "compound", "replicate", "accession")
# A control serves the treatments that agree with it in these.
BLOCK_COLUMNS = ("experiment", "isolate", "time")
# Rows that agree in these are one treatment. `control_name` keeps apart the controls whose dose
# was written as a word.
TREATMENT_COLUMNS = (
    *("experiment", "isolate", "compound", "time", "time_unit", "dose", "unit", "control_name"),
)

# The roles of further columns. Any other must be the same throughout a curve.
NOTES = {"note", "notes", "comment", "comments", "remark", "remarks", "status", "flags"}
FIELDS = {"image", "field", "fov", "well", "um_per_px", "magnification", "objective"}
# Where a replicate was kept, or who scored it.
HOLDERS = {
    *("plate", "slide", "dish", "petri_dish", "tube", "block", "plant", "leaf"),
    *("operator", "observer", "counter", "counted_by"),
}
# "column_a" is the first column, where it has no heading.
SERIALS = {"", "no", "nr", "number", "id", "index", "order", "row", "sample", "column_a"}
# Either experiments or the times of a time course.
DAYS = {"day", "days", "date", "dpi"}
_RESULT_WORDS = {
    *("total", "germinated", "ungerminated", "germination", "response", "rate", "inhibition"),
    *("percent", "percentage", "pct", "proportion", "degree", "length", "width", "diameter"),
    *("area", "growth", "od", "absorbance", "mean", "average", "avg", "sd", "se", "sem", "stdev"),
    *("n", "cv", "lower", "upper", "efficacy"),
}
_RESULT_QUALIFIERS = {
    *("germ", "tube", "colony", "hyphal", "mycelial", "spore", "spores", "traced", "relative"),
    *("corrected", "of", "to", "control", "non", "not"),
}
_LOG_DOSE = re.compile(r"(log|lg|ln)(_?(10|2|e))?_?(of_)?(dose|conc).*|(dose|conc)\w*_(log|ln).*")

_CONTROL_WORDS = {
    *("control", "ctrl", "ck", "check", "utc", "untreated", "none", "mock", "vehicle", "solvent"),
    *("blank", "negative", "water", "h2o", "dh2o", "ddh2o", "sdw", "dmso", "acetone", "ethanol"),
    *("methanol", "对照"),
}
_CONTROL_QUALIFIERS = {"0", "only", "neg", "sterile", "distilled"}
EMPTY_WELL = "empty"
_NO_VALUE = {"", "-", "–", "—", "--", "/", "?", '"', "〃", "ditto"}
_NOT_COUNTED = re.compile(
    r"n\W?[adc]|nan|#n/a|contam\w*|lost|missing|dried( out)?|dry|broken|failed|excluded|discarded"
    r"|overgrown|uncountable|tntc|no data|not (counted|determined|done|scored|measured|available)"
)
_SUMS = r"(grand |sub-? ?)?totals?|sum|means?|average|avg|合计|平均值?"
SUM_WORD = re.compile(rf"(.+ )?({_SUMS})( ?[(±].*| of .*)?")
# These also serve as the names of isolates.
STATISTIC_WORD = re.compile(
    r"s\.?[de]|sem|std?\.? ?(dev|err)\w*|std|standard (deviation|error)|cv|median|min|max|all"
    r"|pooled|overall|combined"
)
EXPERIMENT_NAME = re.compile(
    r"(.*[\W_])?(exp|expt|experiment|trial|run|repeat|assay|test)[\W_]*(\d+|[ivx]+|[a-z])([\W_].*)?"
)
# A worksheet that its program named, or that is named by a number or a date.
SERIAL_NAME = re.compile(r"(sheet|tabelle|feuil|hoja|planilha|工作表)? ?\d*|\d+([-._ ]\d+){2}")


def folded(text: str) -> str:
    """One form for spellings that differ only in case, width or Unicode composition."""
    return unicodedata.normalize("NFKC", text).casefold().strip()


def names_control(text: str) -> bool:
    """Whether a name such as `CK`, `0 (DMSO)` or `solvent control` means an untreated sample."""
    words = set(re.findall(r"\w+", folded(text))) - _CONTROL_QUALIFIERS
    return bool(words) and words <= _CONTROL_WORDS


def is_blank(text: str) -> bool:
    return text in _NO_VALUE


def says_not_counted(text: str) -> bool:
    """Whether a cell such as `n.d.` or `contam.` says that there is no value."""
    return bool(_NOT_COUNTED.fullmatch(folded(text).strip(".*()")))


@lru_cache(4096)
def split_heading(heading: str) -> tuple[str, str]:
    """A heading's key and unit: `conc` and `µg/mL`, for `Conc. (µg/mL)` or `conc_µg/mL`."""
    name, unit = " ".join(heading[:200].split()), ""
    if match := re.fullmatch(r"(.+?) ?[(\[（](.*)[)\]）]", name):
        name, unit = match[1], match[2].strip()
    elif "%" in name:
        name, unit = name.replace("%", ""), "%"
    else:
        for gap in re.finditer(r"[ _,/]+(in )?", name):
            # "Isolate D" and "Sowing day" have no unit.
            if is_unit(rest := name[gap.end() :]) and rest.lower() not in ("d", "m", "s", "day"):
                name, unit = name[: gap.start()], rest.replace("_", "/")
                break
    key = "_".join(re.findall(r"[^\W_]+", folded(name).replace("μ", "u").replace("/", " per ")))
    return key, unit or _UNIT_OF_HEADING.get(key, "")


def role_key(heading: str) -> str:
    """The heading's key without words such as "ID" and "number of"."""
    key = split_heading(heading)[0]
    return "_".join(word for word in key.split("_") if word not in _FILLERS) or key


def name_columns(headings: Sequence[str], known: Known) -> list[str]:
    """The headings, with each that stands for one of the `known` columns replaced by its name."""
    names = list(headings)
    parts = [split_heading(heading) for heading in headings]
    keys, short_keys = [key for key, _ in parts], [role_key(heading) for heading in headings]
    for name, aliases in known.items():
        spellings = [name, *aliases]
        fitting = [
            (spellings.index(key if key in spellings else short), key not in spellings, key, at)
            for at, (key, short) in enumerate(zip(keys, short_keys, strict=True))
            if key in spellings or short in spellings
            if not (name in COUNT_COLUMNS and "%" in parts[at][1])
        ]
        for *_, key, at in fitting:
            if key == min(fitting)[2]:
                names[at] = name
    return names


def is_log_dose(heading: str) -> bool:
    return bool(_LOG_DOSE.fullmatch("_".join(filter(None, split_heading(heading))).lower()))


def is_result(heading: str) -> bool:
    """Whether a column holds a measurement, or something worked out from the others."""
    key, unit = split_heading(heading)
    words = {word for word in key.split("_") if not word.isdigit()} - _RESULT_QUALIFIERS
    is_measure = bool(words) and words <= _RESULT_WORDS
    return is_measure or is_log_dose(heading) or (unit == "%" and not any(words))
