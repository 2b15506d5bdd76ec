"""A molecule as a picture."""

from collections.abc import Mapping

from hopstack.chemistry.parsing import rdkit

_FOR, _AGAINST = (0.31, 0.56, 0.74), (0.9, 0.58, 0.0)
_FAINTEST = 0.1


def drawing(smiles: str, size: tuple[int, int], shades: Mapping[int, float] | None = None) -> str:
    """SVG of a canonical SMILES. It holds shapes alone, and no text of the user's.

    Args:
        shades: From −1 (orange) to 1 (blue), for the atoms at these positions.
    """
    with rdkit() as chem:
        from rdkit.Chem.Draw import rdMolDraw2D

        canvas = rdMolDraw2D.MolDraw2DSVG(*size)
        options = canvas.drawOptions()
        options.clearBackground, options.includeMetadata = False, False
        options.bondLineWidth, options.fixedBondLength, options.minFontSize = 1.3, size[0] / 10, 8
        colours = {
            atom: (*(_FOR if shade > 0 else _AGAINST), 0.7 * abs(shade))
            for atom, shade in (shades or {}).items()
            if abs(shade) >= _FAINTEST
        }
        rdMolDraw2D.PrepareAndDrawMolecule(
            canvas,
            chem.MolFromSmiles(smiles),
            highlightAtoms=list(colours),
            highlightBonds=[],
            highlightAtomColors=colours,
        )
        canvas.FinishDrawing()
    text = canvas.GetDrawingText()
    return text[text.index("<svg") :]
