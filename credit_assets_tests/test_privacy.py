"""Nothing that identifies an applicant leaves the inbox, the warehouse and .state/intake."""

import zipfile

from credit_assets_tests.lenders import applications, cli, query, write_lender

NAME = "Zebediah"


def test_planted_names_reach_no_output_or_log(tmp_path, capfd):
    rows = applications().astype("str").fillna("")
    for place, column in enumerate(["bureau", "amount", "day", "sampling_weight"]):
        rows.loc[place, column] = f"{NAME} {column}"
    rows.loc[10:29, "housing"] = [f"{NAME} {number} Ltd" for number in range(20)]
    rows.loc[30, "housing"] = f"{NAME.upper()} 0 LTD"
    rows.loc[40:41, "id"] = f"{NAME}-twice"
    with (write_lender(tmp_path, rows) / "inbox" / "applications.csv").open("a") as file:
        file.write(f"B1,7,2024-01-15,approved,1,650,1000,{NAME}, Jr,paid\n")
    assert cli("run", tmp_path) == 0
    assert query(tmp_path, "FROM quarantine").value.str.contains(NAME).sum() >= 5

    outputs = {"terminal": "".join(capfd.readouterr()).encode()}
    for path in filter(lambda path: path.is_file(), tmp_path.rglob("*")):
        name = path.relative_to(tmp_path).as_posix()
        if path.suffix == ".xlsx":
            with zipfile.ZipFile(path) as workbook:
                outputs[name] = b"".join(map(workbook.read, workbook.namelist()))
        elif not name.startswith(("inbox/", "warehouse/", ".state/intake/")):
            outputs[name] = path.read_bytes()
    assert [name for name, text in outputs.items() if NAME.lower().encode() in text.lower()] == []


def test_init_keeps_private_files_private(tmp_path):
    applications(300).to_csv(source := tmp_path / "applications.csv", index=False)
    source.chmod(0o600)
    assert cli("init", tmp_path / "project", source) == 0
    assert (tmp_path / "project").stat().st_mode & 0o777 == 0o700
