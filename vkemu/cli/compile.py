"""`vkemu compile`"""

import tempfile
from pathlib import Path

import click

from vkemu.cli.options import pipeline_cache_option, profile_options, target_env_option
from vkemu.cli.verdicts import for_each_file
from vkemu.errors import Error, InputError
from vkemu.files import check_writable, write_whole


@click.command()
@click.argument("shaders", nargs=-1, required=True, metavar="SHADER...")
@click.option("--emit", type=click.Choice(["ir", "isa", "stats"]), help="What to print.")
@click.option("--after", metavar="PASS", help="With --emit ir: the pass after which to print it, or `all`.")
@click.option("-o", "--output", metavar="FILE", help="Write it to a file. Without --emit, that is the ISA.")
@click.option("--entry", metavar="NAME", help="Only this entry point.  [default: all]")
@click.option("--no-optimise", is_flag=True, help="Run only the passes that are needed.")
@target_env_option
@pipeline_cache_option
@profile_options
def compile(
    shaders: tuple[str, ...],
    emit: str | None,
    after: str | None,
    output: str | None,
    entry: str | None,
    no_optimise: bool,
    target_env: str | None,
    pipeline_cache: Path | None,
    gpu: str,
    settings: dict[str, object],
) -> int:
    """Compile SPIR-V, GLSL or assembly to the GPU's machine code, and show the steps."""
    from vkemu.hw.spec.profile import load_profile
    from vkemu.tools.shader_explorer import Explorer
    from vkemu.umd.compiler.driver import PASS_NAMES
    from vkemu.umd.shaders import CompilerSettings

    emit = emit or ("ir" if after else None)
    if after and (emit != "ir" or after not in (*PASS_NAMES, "all")):
        raise click.BadParameter(
            f"it goes with --emit ir, and takes all, {', '.join(PASS_NAMES)}.", param_hint="--after"
        )
    if output:
        check_writable(output)
        if any(Path(output).resolve() == Path(each).resolve() for each in shaders):
            raise click.BadParameter(f"{output} is one of the shaders.", param_hint="-o")
    if pipeline_cache:
        _check_fillable(pipeline_cache)
    explorer = Explorer(
        CompilerSettings(load_profile(gpu, settings), pipeline_cache, not no_optimise), target_env, entry
    )
    status, texts = 0, list[str]()
    if emit:
        for path in shaders:
            try:
                texts.append(explorer.show(Path(path), emit, after))
            except Error as error:
                if len(shaders) > 1 and path not in str(error):
                    error.args = (f"{path}: {error}",)
                raise
    else:
        status = for_each_file(shaders, lambda path: texts.append(explorer.show(Path(path), "isa", None)))
    if output and not status:
        write_whole(output, "\n".join(texts).encode(errors="replace"))
    elif emit:
        click.echo("\n".join(texts), nl=False)
    return status


def _check_fillable(folder: Path) -> None:
    """The cache itself passes over a failed write, but here the entries are what the user came for."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"cannot fill the pipeline cache {folder}: {error.strerror}") from None
