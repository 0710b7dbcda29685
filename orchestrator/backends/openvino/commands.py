"""The converter's command line, release by release."""

from orchestrator.recipe import Precision

FIRST_WITHOUT_MO = 2025


def convert_command(year: int, precision: Precision, model: str) -> list[str]:
    """The precision is always stated: from 2023 the default is FP16."""
    half = precision == "fp16"
    if year >= FIRST_WITHOUT_MO:
        ovc = ["python", "-m", "openvino.tools.ovc", model]
        return [*ovc, "--output_model", "model.xml", f"--compress_to_fp16={half}"]
    files = ["--input_model", model, "--output_dir", ".", "--model_name", "model"]
    # `mo` and `mo.py` only start these modules in a second Python.
    if year >= 2022:
        mo = ["quick_mo.py"] if year == 2022 else ["-m", "openvino.tools.mo.main"]
        return ["python", *mo, *files, f"--compress_to_fp16={half}"]
    return ["python", "-m", "mo.main", *files, "--data_type", "FP16" if half else "FP32"]
