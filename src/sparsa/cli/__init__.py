"""The `sparsa` command. A subcommand is the `command` of the module of its name, imported on use."""

import click

from sparsa.errors import SparsaError

COMMANDS = ("run", "opt", "build", "einsum", "convert", "info", "cache")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        match cmd_name:
            case "run":
                from sparsa.cli.run import command
            case "opt":
                from sparsa.cli.opt import command
            case "build":
                from sparsa.cli.build import command
            case "einsum":
                from sparsa.cli.einsum import command
            case "convert":
                from sparsa.cli.convert import command
            case "info":
                from sparsa.cli.info import command
            case "cache":
                from sparsa.cli.cache import command
            case _:
                return None
        return command

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (SparsaError, OSError, MemoryError) as error:
            click.echo(str(error) if "error:" in str(error) else f"error: {error}", err=True)
            ctx.exit(1)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="sparsa")
def main() -> None:
    """Sparsa, a sparse tensor compiler."""
