"""`thalweg init` drafts what the sheet tells, and asks or marks the rest."""

import tomllib
from pathlib import Path

import openpyxl
import pytest
from click.testing import CliRunner

from thalweg.cli import main
from thalweg.cli.sheets import draft

SHEET = """Coupling screen;;
Run;Date;Solvent;T (°C);Additive;Equiv;Loading;Yield %;IS area;Notes
1;2024-05-01;DMF;rt;none;;0,1;12,5;1021;
2;2024-05-01;THF;60;LiCl;1;10;n.d.;998;cloudy
3;2024-05-01;dmf;80;none;-;2,5;<LOD;1005;
4;2024-05-02;THF;45;LiCl;2;0,4;71,0;1013;
5;2024-05-02;Water;70;LiCl;1,5;1;failed;;
Mittelwert;;;63,8;;1,5;2,8;41,8;1009;
"""


def drafted(name="r.toml"):
    return tomllib.loads(Path(name).read_text("utf-8"))


def test_a_draft_runs_once_its_marks_are_filled_in(cli):
    Path("r.csv").write_text(SHEET, "cp1252")
    assert "4 in all" in cli("init r.csv").stderr
    assert drafted() == {
        "objective": "Yield %",
        "goal": "?",
        "parameters": {
            "Solvent": {"choices": ["DMF", "THF", "Water"]},
            "T (°C)": {"low": 45, "high": 80, "step": 1},
            "Additive": {"choices": ["none", "LiCl"]},
            "Equiv": {"low": 1, "high": 2, "when": {"Additive": ["LiCl"]}},
            "Loading": {"low": 0.1, "high": 10, "log": True},
        },
        "words": {"n.d.": "?", "LOD": "?", "T (°C)": {"rt": "?"}},
    }
    assert 'line 2: goal = "?"' in cli("suggest r.toml r.csv", code=2).stderr
    text = Path("r.toml").read_text("utf-8")
    for answer in ('"maximize"', '"<1"', "0.5", "22"):
        text = text.replace('"?"', answer, 1)
    Path("r.toml").write_text(text, "utf-8")
    assert "Read 4 results, 0 pending, 1 failed" in cli("suggest r.toml r.csv --append").stderr
    assert "exists already" in cli("init r.csv", code=2).stderr
    assert Path("r.toml").read_text("utf-8") == text


def test_in_a_terminal_it_asks_until_it_has_an_answer(monkeypatch):
    Path("r.csv").write_text("t,stirs,y,mass\n20,1,5,0.3\n40,1,trace,0.4\n30,2,7,0.6\n50,2,9,0.2")
    monkeypatch.setattr(draft, "at_a_terminal", lambda: True)
    answers = ["z", "Y, mass", "", "up", "max", "at most 0.5", "<1", "10 to 90", ""]
    result = CliRunner().invoke(main, ["init", "r.csv"], "\n".join(answers) + "\n")
    assert result.exit_code == 0, result.output
    assert drafted() == {
        "goals": {"y": "maximize", "mass": "at most 0.5"},
        "parameters": {"t": {"low": 10, "high": 90}, "stirs": {"levels": [1, 2]}},
        "words": {"trace": "<1"},
    }


@pytest.mark.parametrize("header", ["a,b,yield,cost", "a,b,c,d"])
def test_no_result_is_picked_among_several_or_by_its_place(cli, header):
    Path("r.csv").write_text(f"{header}\n30,70,5,1\n55,45,7,3\n80,20,6,2\n10,90,2,4\n")
    cli("init r.csv")
    assert drafted()["objective"] == drafted()["goal"] == "?"
    cli("init r.csv -o s.toml --goal", f"{header.split(',')[2]}=min")
    assert drafted("s.toml")["constraints"] == ["a + b = 100"]
    assert list(drafted("s.toml")["parameters"]) == ["a", "b"]
    assert "Minimising" in cli("show s.toml r.csv").stderr


def test_a_workbook_with_descriptors_plates_and_text_that_needs_quotes(cli):
    odd = 'P("tBu")3\n[x] = 1 \\'
    book = openpyxl.Workbook()
    for row in [["name", "cone", "pKa"], [odd, 182, 11.4], ["PPh3", 145, 2.7]]:
        book.active.append(row)
    runs = book.create_sheet("Runs")
    for row in [["Plate", "ligand", "yield"], [1, odd, 50], [1, "PPh3", 20], [2, odd, 55]]:
        runs.append(row)
    book.save("r.xlsx")
    cli("init r.xlsx --goal yield=max")
    ligand = {"choices": [odd, "PPh3"], "features": {"worksheet": "Sheet"}}
    assert drafted()["parameters"] == {"ligand": ligand} and drafted()["plate"] == "Plate"
    assert "Read 3 results" in cli("show r.toml r.xlsx").stderr


@pytest.mark.parametrize(("more", "said"), [(",priority", "pending"), ("", "?")])
def test_a_list_of_candidates_is_recognised_or_asked_about(cli, more, said):
    rows = (f"{s},{t},PENDING{',0' * bool(more)}\n" for s in "abcde" for t in (1, 2, 3, 5, 8, 13))
    Path("r.csv").write_text(f"s,t,yield{more}\n{''.join(rows)}")
    cli("init r.csv --goal yield=max")
    assert drafted()["candidates"] == said and list(drafted()["parameters"]) == ["s", "t"]


@pytest.mark.parametrize(
    "rows",
    [
        "20,1,3.3,5\n40,1,8.1,7\n20,2,0.4,6\n40,2,5.2,9",  # unlike the others, it never comes again
        "21,1,3,5\n43,2,3,7\n27,3,4,6\n48,4,,",  # it is not known before the result is
    ],
)
def test_what_may_be_measured_is_not_taken_for_a_setting(cli, rows):
    Path("r.csv").write_text(f"t,equiv,LC area,yield\n{rows}\n")
    cli("init r.csv --goal yield=max")
    parameters = drafted()["parameters"]
    assert parameters["LC area"] == "?" and "?" not in (parameters["t"], parameters["equiv"])
