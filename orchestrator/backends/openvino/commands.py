"""The converter's command line, release by release."""

from orchestrator.recipe import Precision


def convert_command(version: str, precision: Precision) -> list[str]:
    """The precision is always stated: from 2023 the default is FP16."""
    year, half = int(version[:4]), precision == "fp16"
    if year >= 2025:
        ovc = ["python", "-m", "openvino.tools.ovc", "model.onnx"]
        return [*ovc, "--output_model", "model.xml", f"--compress_to_fp16={half}"]
    files = ["--input_model", "model.onnx", "--output_dir", ".", "--model_name", "model"]
    # `mo` and `mo.py` only start these modules in a second Python.
    if year >= 2022:
        return ["python", "-m", "openvino.tools.mo.main", *files, f"--compress_to_fp16={half}"]
    return ["python", "-m", "mo.main", *files, "--data_type", precision.upper()]
