import os
import subprocess
import sys
import zipfile
from pathlib import Path

REPOSITORY = Path(__file__).parents[1]


def test_the_wheel_is_the_same_through_the_sdist_and_its_command_runs(tmp_path):
    def call(*command, **options):
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, **options)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    build = [sys.executable, "-m", "build", "--no-isolation", REPOSITORY, "--outdir"]
    call(*build, "direct", "--wheel")
    call(*build, "through_sdist")
    wheels = sorted(tmp_path.glob("*/*.whl"))
    direct, through_sdist = (sorted(zipfile.ZipFile(wheel).namelist()) for wheel in wheels)
    assert direct == through_sdist
    assert "softclt/conf/experiment/ucr.yaml" in direct

    call(
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-index",
        "--no-deps",
        "--target=site",
        wheels[1],
    )
    environment = {**os.environ, "PYTHONPATH": str(tmp_path / "site")}
    where = call(sys.executable, "-c", "import softclt; print(softclt.__file__)", env=environment)
    assert where.startswith(str(tmp_path))
    command = ["site/bin/softclt-train", "+experiment=uea", "trainer.max_steps=2"]
    output = call(*command, "trainer.accelerator=cpu", "trainer.devices=2", env=environment)
    assert "BasicMotions" in output
    assert "accuracy" in output
