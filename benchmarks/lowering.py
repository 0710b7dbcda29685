"""How many of ONNX's operator tests reach an older opset, here and with ONNX's own converter.

Run from the repository's root: python -m benchmarks.lowering [OPSET]
"""

import sys
from collections import Counter

import onnx.version_converter

from tests.normalize.operator_cases import Case, cases


def by_onnx(case: Case, opset: int) -> str:
    try:
        return case.judge(onnx.version_converter.convert_version(case.model, opset))
    except Exception:  # its errors come from C++, in several classes
        return "refused"


def main(opset: int = 11) -> None:
    chosen = [case for case in cases() if case.runs]
    ours = [case.repair(max_opset=opset) for case in chosen]
    print(f"{len(chosen)} cases to opset {opset}")
    for name, outcomes in (("convert", ours), ("onnx", [by_onnx(case, opset) for case in chosen])):
        print(f"{name:>8}: {outcomes.count('right') / len(chosen):.1%} right", dict(Counter(outcomes)))
    refused = Counter(
        case.op_type for case, outcome in zip(chosen, ours, strict=True) if outcome == "refused"
    )
    print("refused here:", dict(refused.most_common()))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
