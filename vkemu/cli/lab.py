"""`vkemu lab`"""

import dataclasses
import json
import shlex
from pathlib import Path
from typing import Any

import click

from vkemu.cli.options import device_options, is_given
from vkemu.errors import InputError
from vkemu.files import check_writable, write_whole
from vkemu.tools.charts import check_chart, write_chart
from vkemu.tools.devices import DeviceOptions
from vkemu.tools.labs import Bench, catalogue
from vkemu.tools.labs.drawing import draw_tables
from vkemu.tools.labs.printing import findings_text


@click.command()
@click.argument("name", required=False, metavar="[NAME|FOLDER]")
@click.option("--list", "list_only", is_flag=True, help="List the labs.")
@click.option("--copy", type=Path, metavar="DIR", help="Write the lab's source to edit. `vkemu lab DIR` runs that.")
@click.option("--json", "json_path", metavar="FILE", help="Write all that was measured.")
@click.option("-o", "--output", metavar="FILE.png", help="Draw the chart. It needs matplotlib.")
@device_options
def lab(
    name: str | None, list_only: bool, copy: Path | None, json_path: str | None, output: str | None, **options: Any
) -> None:
    """Run an experiment in timed mode: on the profiles that suit it, or on the one that --gpu names."""
    devices = DeviceOptions(**options)
    if name is None and not list_only and ((json_path, output, copy) != (None, None, None) or devices.outputs):
        raise InputError(f"name the lab whose results to write. The labs are: {', '.join(catalogue.names())}.")
    if list_only or name is None:
        for each in catalogue.names():
            click.echo(f"{each:<17} {catalogue.question_of(catalogue.folder_of(each))}")
        return
    chosen = catalogue.Lab(name)
    if copy:
        if (json_path, output) != (None, None) or devices.outputs:
            raise InputError("--copy only writes the source. Give the other options when you run the copy.")
        chosen.copy(copy)
        click.echo(f"wrote {copy}. Edit it, and run it with: vkemu lab {shlex.quote(str(copy.absolute()))}", err=True)
        return
    devices.check_outputs({"--json": json_path, "-o": output})
    if json_path is not None:
        check_writable(json_path or ".")
    if output is not None:
        check_chart(output or ".")

    is_chosen = is_given("gpu")
    with devices:
        bench = Bench([devices.gpu] if is_chosen else [], devices)
        findings = chosen.run(bench)
        question = catalogue.question_of(chosen.folder)
        published = [] if is_chosen or devices.settings else chosen.published(findings)
        if json_path:
            data = {
                "lab": name,
                "settings": devices.settings,
                "rows": list(findings.rows()),
                "conclusions": findings.conclusions,
                "notes": bench.notes(),
                "published": [
                    dataclasses.asdict(each) | {"agreement": each.agreement.value, "agrees": each.agrees}
                    for each in published
                ],
            }
            write_whole(json_path, json.dumps(data | dict(findings.data), indent=1, default=str).encode() + b"\n")
        if output:
            write_chart(output, findings.draw or (lambda figure: draw_tables(figure, question, findings.tables)))
    click.echo(findings_text(question, findings, published))
    for note in bench.notes():
        click.echo(f"note: {note}", err=True)
    if chosen.is_built_in and (Path(name) / catalogue.PROGRAM).is_file():
        click.echo(f"note: this was the built-in lab. For the folder of that name, run: vkemu lab ./{name}", err=True)
    bench.raise_failures()
