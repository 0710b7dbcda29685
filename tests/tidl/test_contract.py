"""TIDL's downloads, options and logs, against what TI documents and its users report."""

import re

import pytest

from orchestrator import diagnosis, toolchains
from orchestrator.backends.tidl import offload
from orchestrator.backends.tidl.signatures import SIGNATURES
from orchestrator.errors import UsageError
from orchestrator.plan import plan

SUMMARY = """\x1b[1mSubgraph Information Summary\x1b[0m
-------------------------------------------------------------------------------
|          Core           |      No. of Nodes       |   Number of Subgraphs   |
-------------------------------------------------------------------------------
| C7x                     |                     {} |                       {} |
| CPU                     |                      12 |                       x |
-------------------------------------------------------------------------------
"""
COUNTS = "Final number of subgraphs created are : {}, - Offloaded Nodes - {}, Total Nodes - {}\r\n"


def planned(project, toolchain, options):
    """`options` is YAML, since it reads an unquoted release as a number."""
    path = project.folder / "model.yaml"
    path.write_text(f"source: model.onnx\ntargets: [{{toolchain: {toolchain}, options: {{{options}}}}}]")
    return plan([path])[0].toolchain


@pytest.mark.parametrize(
    ("name", "options", "download", "limits"),
    [
        ("tidl-10.1", "soc: TDA4VM", "10_01_04_00 am68pa AM68PA 1.15.0", (9, 19)),
        ("tidl-11.0", "soc: j784s4", "11_00_06_00 am69a AM69A 1.15.0", (9, 19)),
        ("tidl-11.1", "soc: am67a", "11_01_06_00 am67a J722S 1.15.0", (9, 19)),
        ("tidl", "soc: am62a, release: 11_02_16_00", "11_02_16_00 am62a AM62A 1.23.0", (10, 21)),
    ],
)
def test_sdk_and_soc_select_the_download(project, name, options, download, limits):
    toolchain = planned(project, name, options)
    assert " ".join(toolchain.build_args.values()) == download
    assert (toolchain.limits.max_ir, toolchain.limits.max_opset) == limits
    assert set(toolchain.build_args) <= set(re.findall(r"ARG (\w+)", toolchain.dockerfile.read_text()))
    assert toolchain.digest != toolchains.get(name).digest or "am68pa" in download


@pytest.mark.parametrize("name", ["tidl-10.1", "tidl-11.0", "tidl-11.1", "tidl-11.2"])
def test_a_recipe_with_no_options_uses_the_image_that_install_builds(project, name):
    assert planned(project, name, "") == toolchains.get(name)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ("soc: am62", "no accelerator"),
        ("soc: tda4vn", "Did you mean"),
        ("soc: am62a", "Set `release` to 11_00_08_00"),
        ("release: 11_02_04_00", "tidl-11.0 has no release 11_02_04_00"),
        ("release: latest", "no known release"),
        ("tensor_bits: 16", "precision: int8"),
        ("allow_nodes: [a], deny_types: [Relu]", "not both"),
        ("deny_nodes: ['a,b']", "deny_nodes"),
        ("max_subgraphs: 17", "max_subgraphs"),
        ("provider_options: {max_num_subgraphs: 2}", "`max_subgraphs`"),
        ("provider_options: {artifacts_folder: x}", "cannot be set"),
    ],
)
def test_wrong_options_are_refused_before_any_work(project, options, complaint):
    with pytest.raises(UsageError, match=re.escape(complaint)):
        planned(project, "tidl-11.0", options)


@pytest.mark.parametrize(
    ("listing", "expected"),
    [
        ("2\n2\n0\n1\n1\n5\n", offload.Offload(2, 3, 9)),
        ("0\n", offload.Offload(0, 0, 9)),
        ("2\n1\n0\n", None),
    ],
)
def test_the_offload_is_read_from_the_node_list(tmp_path, listing, expected):
    (tmp_path / "allowedNode.txt").write_text(listing)
    (tmp_path / "onnxrtMetaData.txt").write_text("numGraphNodes=9\n0:outDataNames=y\n")
    assert offload.read(tmp_path) == expected


@pytest.mark.parametrize("line_end", ["\n", " "])
@pytest.mark.parametrize(
    ("log", "severity", "words"),
    [
        (
            COUNTS.format(0, 0, 1) + COUNTS.format(0, 0, 3) + COUNTS.format(3, 23, 184),
            "info",
            "23 of 184 nodes",
        ),
        (SUMMARY.format(283, 2), "info", "283 nodes are offloaded and 12 stay"),
        (SUMMARY.format(0, 0), "error", "offloaded no node"),
        (COUNTS.format(0, 0, 184), "error", "offloaded no node"),
        ("0.6s: VX_ZONE_ERROR:Enabled\n", "info", "harmless"),
        ("EP Error Unknown Provider Type: TIDLCompilationProvider when using", "error", "no TIDL provider"),
        ("libtidl_onnxrt_EP.so: cannot open shared object file", "error", "LD_LIBRARY_PATH"),
        ("Error - /tidl_model_import_onnx.so: cannot open shared object file", "error", "tidl_tools_path"),
        ("libcgraph.so.6: cannot open shared object file", "error", "graphviz"),
        ("Bus error (core dumped)", "error", "/dev/shm"),
        ("Unsupported model IR version: 10, max supported IR version: 9", "error", "up to 9"),
        ("DIM Error - For Tensor 20, Dim 3 is -1", "error", "deny list"),
        ("Unknown input dimension, not supported by TIDL", "warning", "unknown dimension"),
        ("WARNING: [TIDL_E_DATAFLOW_INFO_NULL]", "warning", "faults on a board"),
        (
            "Verify OpenVX graph failed\nConfig file size (37256 bytes) does not match size of sTIDL_IOBufDesc_t",
            "error",
            "another SDK",
        ),
    ],
)
def test_the_first_finding_in_a_log(log, severity, words, line_end):
    first = diagnosis.read_log(log.replace("\n", line_end), SIGNATURES)[0]
    assert first.severity == severity
    assert words in first.message
