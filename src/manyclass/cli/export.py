from pathlib import Path
from typing import Annotated

from typer import Option

from . import options
from .printing import beside, print_report, tell


def export(
    model: options.Model,
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="The ONNX file to write.")
    ],
    calibrate: Annotated[
        Path | None,
        Option(metavar="DATA", help="Rows to certify a screen on. With none, it is exact."),
    ] = None,
    encoding: options.Encoding = None,
    top: Annotated[int, Option(min=1, help="The number of classes a row.")] = 1,
    as_json: options.Json = False,
) -> None:
    """Write a linear model as ONNX."""
    from ..export.onnx import export_onnx
    from ..model.files import encoded_for, read_for, read_verified
    from ..model.model import Model

    options.check_output(output, model, calibrate)
    whole = Model.in_file(read_verified(model), bare_encoder=True)
    if whole.encoder is not None:
        raise ValueError(f"{model} takes {whole.takes}, and ONNX has no such encoder.")
    rows = None
    if calibrate is not None:
        rows = encoded_for(whole, read_for(whole, calibrate, encoding, uses_labels=False), -1)
    report = export_onnx(
        whole.classifier, output, rows and rows.X, top, groups=rows and rows.groups
    )
    with beside(output):
        print_report(report, as_json)
    tell(f"Exported {len(whole.classes):,} classes to {output}.")
