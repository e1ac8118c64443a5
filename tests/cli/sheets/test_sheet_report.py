import re
from itertools import product
from pathlib import Path

from bs4 import BeautifulSoup

from tests.report.reading import pictures

TOML = """objective = "Yield (%)"
goal = "maximize"
plate = "Plate"
[parameters]
Base = { choices = ["CsF", "KOH", "none"] }
Heat = { levels = [20, 40, 90] }
[words]
trace = "<0.5"
"""


def test_a_sheets_page_is_in_its_own_words(cli):
    lines = ["Screen of 3 May", "Run;Base;Heat;Plate;Yield (%);Purity;Comment;why"]
    for i, (heat, base) in enumerate(product((20, 40, 90), ("CsF", "KOH", "none"))):
        found = {
            "CsF": f"{30 + heat / 2}",
            "KOH": f"{heat / 4}",
            "none": "<1" if i < 5 else "trace",
        }
        cells = [str(i + 1), base, str(heat), "AB"[i > 4], found[base], f"{90 + i * i % 7}.5"]
        lines.append(";".join([*cells, "<b>cloudy</b>" * (i == 1), ""]).replace(".", ","))
    lines.append("10;CsF;90;C;;;;a repeat of the best")
    Path("r.csv").write_text("\n".join(lines))
    Path("space.toml").write_text(TOML)
    cli("report space.toml r.csv")
    page, drawn = BeautifulSoup(Path("r.html").read_text(), "html.parser"), pictures(Path("r.html"))

    def rows(name):
        return [[cell.text for cell in row("td")] for row in page.find(id=name).tbody("tr")]

    assert rows("trials") == [[str(i), *line.split(";")] for i, line in enumerate(lines[2:], 3)]
    assert "the settings of row 9" in page.header.text
    assert [row[:3] for row in rows("plates")] == [["A", "5", "50"], ["B", "4", "75"]]
    assert (rows("suggestions")[0][0], rows("suggestions")[0][-1]) == ("12", "a repeat of the best")
    assert {"row of the sheet", "less than this", "plate B"} < set(drawn["progress"])
    assert {"CsF", "3×", "effect on Yield (%)"} < set(drawn["options"])
    assert "Purity" in drawn["notes"] and "Run" not in drawn["notes"]
    words = f"{page.header.text} {page.main.text} {page.footer.text} {[*drawn.values()]}"
    words += " ".join(image["alt"] for image in page("img"))
    assert not re.findall(r"\b(trials?|fun|nfev|x|x_err|bo|objective)\b", words, re.IGNORECASE)
