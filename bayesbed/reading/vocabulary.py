"""What publishers call their columns. Each pattern is for a whole name, as `header.plain` writes it."""

SITE = r"(site|ward|hospital|unit|facility|trust|location|county|state|region|department)( (name|code|id))?|unique id"
DATE = r"date|datum|ds|week (ending|starting|commencing)"
YEAR = r"((calendar|financial|fiscal|iso|epi|mmwr) ?)?(year|yr)|fy|jahr"
MONTH = r"month( (name|no|number))?|monat"
PERIOD = r"(period|quarter|month)( end(ing|ed)?)?"
CAPACITY = r"(bed )?capacity|total beds|beds total|staffed beds"
OCCUPANCY = r"occupied|occupancy|census|value|y|beds occupied|occupied beds"
NOT_OCCUPANCY = (
    r".*\b(free|freie?|(un|un |non |not )occupied|vacant|vacanc(y|ies)|(un)?avail(able|ability)?|empty|spare"
    r"|admissions?|discharge[sd]|deaths|arrivals|attendances|los|length of stay|age|cumulative)\b.*"
    r"|(.* )?(open|closed|blocked|staffed|funded) beds|(.*beds )?(open|closed|blocked)|(\w+ )?capacity|admitted"
)
MEASURE = rf"{NOT_OCCUPANCY}|.*\b(admitted|beds?|occup\w*|patients?|capacity|rate|count)\b.*"
TOTAL = r"(grand )?total( (all|beds|sites|wards|hospitals))?|sum|summe|gesamt|average|mean"
