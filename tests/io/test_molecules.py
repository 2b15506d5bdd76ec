import pandas as pd
import polars as pl
import pytest
from reading import labels_of, write

from hopstack import GraphClassifier, InputError, read_graphs
from hopstack.runtime.messages import collecting_notes

Chem = pytest.importorskip("rdkit.Chem")

# Each holds a character that means something else in a table.
SMILES = ["N#CCO", r"C/C=C\C", "[Na+].CC([O-])=O", "C", "CO"]
CANONICAL = ["N#CCO", r"C/C=C\C", "CC(=O)O", "C", "CO"]
ROWS = [(f"m{k}", smiles, "yes" if k % 2 else "no") for k, smiles in enumerate(SMILES)]


def read(folder, content, name="table.csv", **options):
    with collecting_notes() as notes:
        molecules = read_graphs(molecules=write(folder, name, content), **options)
    return molecules, "\n".join(note.text for note in notes)


def lines(header, row="{},{},{}"):
    return "\n".join([*header, *(row.format(*each) for each in ROWS)]) + "\n"


@pytest.mark.parametrize(
    "content",
    [
        lines(["id,smiles,active"]),
        lines(["Molecule ChEMBL ID;Smiles;active"], '"{}";"{}";"{}"'),
        lines(["Screen of May", "", "name\tstructure\tactive"], "{}\t{} \t{}"),
        lines(["active,canonical_smiles,cid"], "{2},{1},{0}").encode("utf-16"),
    ],
    ids=["plain", "chembl", "titled", "utf-16"],
)
def test_tables_as_they_are_saved_give_the_same_molecules(tmp_path, content):
    molecules, _ = read(tmp_path, content, label="active")
    assert molecules.task.entities.structures.smiles.to_list() == CANONICAL
    assert (
        list(zip(molecules.ids, molecules.task.entities.written, labels_of(molecules), strict=True))
        == ROWS
    )
    assert molecules.task.table.columns.columns == []


@pytest.mark.parametrize("row", ["{1} {0}", "{1}\t{0}", "{1}"])
def test_a_smi_file_has_no_header(tmp_path, row):
    molecules, _ = read(tmp_path, lines([], row), "library.smi")
    assert molecules.task.entities.structures.smiles.to_list() == CANONICAL
    assert molecules.ids[1] == ("m1" if "0" in row else "1")
    assert molecules.labels is None


@pytest.mark.parametrize(
    ("content", "ids", "smiles"),
    [
        ("CCO ethyl alcohol\nC methane\nCCN\n", ["ethyl alcohol", "methane", ""], "CCO C CCN"),
        ("OCCO 1,2-diol\nOCCCO 1,3-diol\n", ["1,2-diol", "1,3-diol"], "OCCO OCCCO"),
        ("# From May\nCCO 702\nCC#N 6342\n", ["702", "6342"], "CCO CC#N"),
        ("C[C@H](N)O |&1:1| a\nCCO b\n", ["a", "b"], "C[C@H](N)O CCO"),
        ("C1CC a\nCCO b\nCCN c\nCCC d\nCO e\n", [*"abcde"], "- CCO CCN CCC CO"),
        ("CCO a\nC1CC b\nCCN c\nCCC d\nCO e\n", [*"abcde"], "CCO - CCN CCC CO"),
        ("SMILES Name\nCCO a\nCCN b c\n", ["a", "b c"], "CCO CCN"),
        ("CCO,a\nCCN,b\n", ["a", "b"], "CCO CCN"),
    ],
    ids=["spaces", "commas", "numbers", "extended", "bad first", "bad second", "header", "csv"],
)
def test_a_smi_file_keeps_every_line_and_its_name(tmp_path, content, ids, smiles):
    molecules, _ = read(tmp_path, content, "library.smi")
    assert molecules.ids.to_list() == ids
    assert molecules.task.entities.structures.smiles.fill_null("-").to_list() == smiles.split()
    assert molecules.task.table.columns.columns == []


def test_a_smi_file_with_tabs_keeps_its_empty_cells(tmp_path):
    content = "CCO\tethyl alcohol\tyes\nCCN\t\tno\nCCC\tpropane\tno\n"
    molecules, _ = read(tmp_path, content, "library.smi", label="column_3")
    assert labels_of(molecules) == ["yes", "no", "no"]


def test_a_heading_that_reads_as_smiles_is_still_a_heading(tmp_path):
    molecules, _ = read(tmp_path, "structure,S,y\nCCO,N,1\nCCN,Y,0\nCCC,N,0\n", label="y")
    assert molecules.task.entities.written.to_list() == ["CCO", "CCN", "CCC"]
    assert molecules.task.table.columns.columns == ["S"]


def test_a_workbook_is_read_from_its_sheet_of_compounds(tmp_path):
    with pd.ExcelWriter(tmp_path / "screen.xlsx") as book:
        pd.DataFrame({"who": ["Ann"], "when": ["May"]}).to_excel(book, sheet_name="Notes")
        frame = pd.DataFrame(ROWS, columns=["id", "smiles", "active"])
        frame.to_excel(book, sheet_name="Compounds", index=False)
    molecules = read_graphs(molecules=tmp_path / "screen.xlsx", label="active")
    assert (
        list(zip(molecules.ids, molecules.task.entities.written, labels_of(molecules), strict=True))
        == ROWS
    )


def test_invalid_rows_salts_and_twins_are_kept_and_named(tmp_path):
    content = "smiles,active,dose\nCCO,yes,1\nC1CC,no,2\nOCC.Cl,no,3\n,yes,4\n[He],no,5\n"
    molecules, said = read(tmp_path, content, label="active")
    assert labels_of(molecules) == ["yes", None, "no", None, "no"]
    assert molecules.task.table.columns["dose"].to_list() == [1, 2, 3, 4, 5]
    assert "no valid SMILES in 2 rows of column 'smiles'" in said
    assert "table.csv: 3, 5. Row 3 has 'C1CC'" in said
    assert "salt or mixture in 1 row" in said
    assert (
        "row 4, which repeats row 2. Copies of a molecule are kept in the same fold. The labels "
        "differ for 1" in said
    )


def test_rdkits_own_column_of_molecules_is_no_feature():
    from rdkit.Chem import MolFromSmiles

    frame = pd.DataFrame({"smiles": SMILES, "ROMol": [*map(MolFromSmiles, SMILES)]})
    assert read_graphs(molecules=frame).task.table.columns.columns == []


def test_a_counter_a_name_and_other_spellings_are_no_features(tmp_path):
    rows = [f"{k},acid {k},{smiles},InChI=1S/{k},{k % 2}" for k, smiles in enumerate(SMILES, 1)]
    molecules, _ = read(tmp_path, "\n".join(["num,name,smiles,inchi,y", *rows]), label="y")
    assert molecules.ids.to_list() == list("12345")
    assert molecules.task.table.columns.columns == []


@pytest.mark.parametrize("library", [pd, pl])
def test_a_frame_is_read_like_a_file(library):
    frame = library.DataFrame({"mol": [*SMILES, None], "active": list("NYNYNY")})
    molecules = read_graphs(molecules=frame, label="active")
    assert molecules.task.entities.structures.smiles.to_list() == [*CANONICAL, None]
    assert molecules.origin.from_pandas == (library is pd)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("name,active\naspirin,N\nurea,Y\n", {}, "No column of .*table.csv holds SMILES"),
        ("name,active\naspirin,1\nurea,0\n", {"smiles": "name"}, "No cell of .* is a valid SMILES"),
        ("smiles,active\n", {}, "no molecules"),
        ("smiles\nCC\n", {"smiles": "smile"}, "Did you mean 'smiles'"),
        ("smiles\nCC\n", {"directed": True}, "Leave out `directed`"),
        ("smiles\nCC\n", {"edges": "bonds.csv"}, "Leave out the other files"),
        ("water\n  RDKit\n", {"name": "library.mol2"}, "or an SDF file"),
    ],
    ids=range(7),
)
def test_a_refusal_names_the_cause(tmp_path, content, options, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content, **options)


@pytest.mark.parametrize(("name", "version"), [("set.sdf", False), ("export.txt", True)])
def test_an_sdf_file_has_a_row_for_each_record(tmp_path, name, version):
    blocks = [Chem.MolToMolBlock(Chem.MolFromSmiles(s), forceV3000=version) for s in SMILES]
    blocks[3] = "\n  broken\n\n  1  0\nM  END\n"
    records = (
        f"{id}{block}>  <active>  ({id})\n{active}\n\n> <note>\nfirst\nsecond\n\n$$$$\n"
        for block, (id, _, active) in zip(blocks, ROWS, strict=True)
    )
    molecules, said = read(tmp_path, "".join(records).replace("\n", "\r\n"), name, label="active")
    assert molecules.task.entities.structures.smiles.to_list() == [*CANONICAL[:3], None, "CO"]
    assert molecules.ids.to_list() == [row[0] for row in ROWS]
    assert labels_of(molecules)[:3] == ["no", "yes", "no"]
    assert "no valid SMILES in 1 row" in said


@pytest.mark.parametrize(("between", "after"), [("\n \n", "\n"), ("\n", "\n"), ("\n\n", "\n\n")])
def test_an_sdf_file_may_have_too_many_blank_lines_or_too_few(tmp_path, between, after):
    blocks = [Chem.MolToMolBlock(Chem.MolFromSmiles(each)) for each in ("CCO", "CO")]
    text = "".join(
        f"{block}> <y>\n{y}{between}> <w>\n1\n\n$$$${after}"
        for block, y in zip(blocks, ["no", "yes"], strict=True)
    )
    molecules, _ = read(tmp_path, text, "a.sdf", label="y")
    assert molecules.task.entities.structures.smiles.to_list() == ["CCO", "CO"]
    assert labels_of(molecules) == ["no", "yes"]


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize("written", [{"smiles": SMILES}, {}], ids=["beside", "alone"])
def test_rdkit_objects_are_molecules_and_never_ids(library, written):
    objects = [Chem.MolFromSmiles(each) for each in SMILES]
    cells = pl.Series(objects, dtype=pl.Object) if library is pl else objects
    frame = library.DataFrame(written | {"mol": cells, "y": [0, 1, 0, 1, 0]})
    molecules = read_graphs(molecules=frame, label="y")
    assert molecules.task.entities.structures.smiles.to_list() == CANONICAL
    assert molecules.ids.to_list() == [*"01234"]
    assert not molecules.task.table.columns.width


def test_rows_of_units_leave_the_labels_numbers(tmp_path):
    rows = [f"{k},{'C' * k}O,{k / 7:.3f}" for k in range(1, 31)]
    content = "\n".join(["tag,smiles,potency", "TYPE,,FLOAT", "UNIT,,uM", *rows])
    molecules, _ = read(tmp_path, content, label="potency")
    assert molecules.labels.values[molecules.labels.known][:2] == pytest.approx([0.143, 0.286])


def test_a_partner_is_learned_from_and_another_spelling_is_not(tmp_path):
    chains = ["C" * k for k in range(1, 41)]
    frame = pl.DataFrame(
        {
            "smiles": [f"{each}[C@H](F)Cl" for each in chains],
            "flat_smiles": [f"FC(Cl){each}" for each in chains],
            "partner_smiles": [each + "ON"[k % 3 == 0] for k, each in enumerate(chains[::-1])],
            "y": [int(k % 3 == 0) for k in range(40)],
        }
    )
    molecules = read_graphs(molecules=frame, smiles="smiles", label="y")
    assert molecules.task.table.columns.columns == ["partner_smiles"]
    model = GraphClassifier(effort="quick").fit(molecules)
    later = read_graphs(molecules=frame.drop("y", "flat_smiles"), schema=model.schema_)
    assert model.predict(later).tolist() == frame["y"].to_list()
