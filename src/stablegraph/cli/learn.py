"""stablegraph learn"""

from typing import Annotated, Any

from typer import Option

from stablegraph.cli import console, options
from stablegraph.cli.reading import reading_baskets
from stablegraph.data.errors import InputError
from stablegraph.runtime.files import check_model_output, check_writable

_LINKS_SHOWN = 10


@reading_baskets
def learn(
    files: options.Files,
    output: options.ModelOutput,
    columns: dict[str, Any],
    method: Annotated[
        str, Option("--method", metavar="M", help="stable, sgl, cooccurrence, cosine, swing or ease.")
    ] = "stable",
    device: options.Device = None,
    threads: options.Threads = None,
    seed: options.Seed = 0,
    cluster: options.Cluster = None,
    quiet: options.Quiet = False,
) -> None:
    """Learn an item graph from baskets."""
    check_model_output(output)
    from stablegraph import api
    from stablegraph.baskets.learners.methods import learner_named
    from stablegraph.io.formats.inputs import list_files

    with console.session(quiet, threads):
        paths = list_files(files)
        check_writable(output, *paths)
        learner = learner_named(method, device, seed)
        if device is not None and not hasattr(learner, "device"):
            raise InputError(f"{learner.name} always runs on the processor. Leave out --device, or use --method sgl.")
        if cluster is None:
            graph = api.learn(paths, learner, **columns)
        else:
            graph = api.learn_on_cluster(cluster, paths, learner, **columns)
        graph.save(output)
    if not quiet:
        console.note(f"{graph.account}\nSaved {output}.")
        if not graph.why_empty:
            console.show(graph.links(_LINKS_SHOWN), "The strongest links:")
