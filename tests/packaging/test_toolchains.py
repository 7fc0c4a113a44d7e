"""The build is hardened, and works with the newest compilers and libraries."""

import os
import platform
import shutil
import subprocess

import pytest
from harness.stage import SOURCE_ROOT


def output_of(*argv, **run):
    outcome = subprocess.run([str(word) for word in argv], capture_output=True, text=True, check=False, **run)
    assert outcome.returncode == 0, (outcome.stdout + outcome.stderr)[-4000:]
    return outcome.stdout


@pytest.mark.parametrize("name", ["bin/chaperone", "bin/ghost-emu", "lib/chaperone/confine.so"])
def test_the_programs_are_hardened(stage, name):
    if stage.sanitized:
        pytest.skip("the sanitizers take the place of these checks")
    facts = output_of("readelf", "--wide", "--program-headers", "--dynamic", "--dyn-syms", stage.prefix / name)
    assert all(sign in facts for sign in ["type is DYN", "GNU_RELRO", "BIND_NOW", "__stack_chk_fail", "_chk@"])
    assert "RWE" not in facts


@pytest.fixture(scope="module")
def conda_forge():
    if not shutil.which("micromamba"):
        pytest.skip("it takes micromamba to install conda-forge's compilers")
    prefix = SOURCE_ROOT / "build/conda-forge"
    if not prefix.exists():
        packages = ["gxx", "clangxx", "fmt", "utfcpp", "simdjson", "elfutils", "zlib"]
        output_of("micromamba", "create", "--yes", "--prefix", prefix, "--channel", "conda-forge", *packages)
    return prefix


@pytest.mark.slow
@pytest.mark.timeout(1800)
@pytest.mark.xdist_group("conda-forge")
@pytest.mark.parametrize(("cc", "cxx"), [("gcc", "g++"), ("clang", "clang++")])
def test_conda_forges_current_toolchain(conda_forge, tmp_path, cc, cxx):
    env = os.environ | {"CC": str(conda_forge / "bin" / cc), "CXX": str(conda_forge / "bin" / cxx), "XDG_CACHE_HOME": str(tmp_path)}
    system = f"{platform.machine()}-linux-gnu"
    env |= dict.fromkeys(["CFLAGS", "CXXFLAGS"], f"--sysroot=/ -B/usr/lib/{system} -idirafter /usr/include/{system}")
    settings = [f"-DCMAKE_PREFIX_PATH={conda_forge}", "-DCMAKE_BUILD_TYPE=Release", "-DCMAKE_CXX_FLAGS_RELEASE=-O1"]
    output_of("cmake", "-G", "Ninja", "-S", SOURCE_ROOT, "-B", tmp_path, *settings, env=env)
    output_of("cmake", "--build", tmp_path, "--parallel", os.cpu_count(), env=env)
    chaperone = tmp_path / "bin/chaperone"
    (tmp_path / "keep.sup").write_text("import linux; supervisor Keep { on fileRemove(f) { abort(EPERM); } }")
    job = ["sh", "-c", "rm keep.sup; cat keep.sup"]
    assert "Keep" in output_of(chaperone, "run", "-s", "keep.sup", "--", *job, cwd=tmp_path, env=env)
    assert output_of(chaperone, "confine", "--", "sh", "-c", "cat keep.sup; echo $?", cwd=tmp_path) == "1\n"
