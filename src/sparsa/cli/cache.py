"""`sparsa cache`."""

import click

from sparsa.cli.common import size_text
from sparsa.compiler import disk_cache


@click.command()
@click.argument("action", type=click.Choice(["show", "clear"]), default="show")
@click.option("--clear", is_flag=True, help="The same as the action clear.")
def command(action: str, clear: bool) -> None:
    """Show or clear the cache of compiled kernels.

    SPARSA_CACHE_DIR moves the cache. Clearing removes kernels only, and is safe while programs run.

    \b
    Examples:
      sparsa cache
      sparsa cache clear
    """
    directory, is_clearing = disk_cache.directory(), clear or action == "clear"
    sizes = []
    for path, status in disk_cache.stored_files():
        sizes.append(status.st_size)
        if is_clearing:
            path.unlink(missing_ok=True)
    contents = f"{len(sizes):,} kernel{'s' * (len(sizes) != 1)}, {size_text(sum(sizes))}"
    click.echo(f"{directory}: removed {contents}" if is_clearing else f"{directory}: {contents}")
