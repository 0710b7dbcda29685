"""Which of TI's downloads serves an SDK and a SoC. The archive, not a compiler option, selects the SoC."""

from dataclasses import replace

from orchestrator.errors import suggest
from orchestrator.toolchains import Toolchain

DEFAULT_SOC = "am68pa"
# Each SoC's download folder from SDK 11.1 on, and then the other names that it is sold under.
_SOCS = {
    "am68pa": ("j721e", "tda4vm"),
    "am68a": ("j721s2", "tda4vl", "tda4al"),
    "am69a": ("j784s4", "tda4vh", "tda4ah", "j742s2"),
    "am67a": ("j722s", "tda4aen"),
    "am62a": ("am62a",),
}
_ONNXRUNTIMES = {
    "10_01_04_00": "1.15.0",
    "11_00_06_00": "1.15.0",
    "11_00_08_00": "1.15.0",
    "11_01_06_00": "1.15.0",
    "11_02_04_00": "1.15.0",
    "11_02_14_00": "1.23.0",
    "11_02_16_00": "1.23.0",
}
_WITHOUT_AM62A = ("11_00_06_00", "11_02_04_00")
# These came after their SDK, and a board needs newer firmware for what they add.
PATCHES = ("10_01_04_00", "11_00_08_00", "11_02_14_00", "11_02_16_00")


def soc_named(name: str) -> str:
    socs = {alias: soc for soc, aliases in _SOCS.items() for alias in (soc, *aliases)}
    if name.lower() == "am62":
        raise ValueError("the AM62 has no accelerator, so there is nothing to compile. Target onnxruntime")
    if name.lower() not in socs:
        raise ValueError(f"TIDL has no SoC '{name}'. {suggest(name, socs)}")
    return socs[name.lower()]


def release_named(name: str) -> str:
    # YAML reads an unquoted 11_00_08_00 as a number.
    releases = {release.replace("_", ""): release for release in _ONNXRUNTIMES}
    if (digits := name.replace("_", "").replace(".", "")) not in releases:
        raise ValueError(
            f"'{name}' is no known release of TI's tools. Choose from: {', '.join(_ONNXRUNTIMES)}"
        )
    return releases[digits]


def select(toolchain: Toolchain, soc: str, release: str) -> Toolchain:
    """The toolchain whose image holds this release's tools for this SoC."""
    sdk = toolchain.version[:5]
    usable = [
        known
        for known in _ONNXRUNTIMES
        if known.startswith(sdk) and not (soc == "am62a" and known in _WITHOUT_AM62A)
    ]
    if release not in usable:
        raise ValueError(
            f"{toolchain.name} has no release {release} for the {soc}. Set `release` to {' or '.join(usable)}"
        )
    onnxruntime = _ONNXRUNTIMES[release]
    limits = toolchain.limits
    if onnxruntime == "1.23.0" and limits.max_ir:
        limits = replace(limits, max_ir=10, max_opset=21)
    folder = (soc if sdk < "11_01" else _SOCS[soc][0]).upper()
    build_args = {"RELEASE": release, "SOC": soc, "SOC_FOLDER": folder, "ONNXRUNTIME": onnxruntime}
    return replace(toolchain, version=release, build_args=build_args, limits=limits)
