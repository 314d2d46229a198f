"""stablegraph learn"""

from typing import Annotated, Any

from typer import Option

from stablegraph.cli import console, options
from stablegraph.core.errors import InputError
from stablegraph.core.files import check_model_output, check_writable

_LINKS_SHOWN = 10


def learn(
    files: options.Files,
    output: options.ModelOutput,
    basket: options.Basket = None,
    item: options.Item = None,
    env: options.Env = None,
    quantity: options.Quantity = None,
    label: options.Label = None,
    exclude: options.Exclude = None,
    layout: options.LayoutChoice = options.Layout.lines,
    method: Annotated[
        str, Option("--method", metavar="M", help="stable, sgl, cooccurrence, cosine, swing or ease.")
    ] = "stable",
    device: options.Device = None,
    encoding: options.Encoding = "utf-8",
    sheet: options.Sheet = None,
    date_format: options.DateFormat = None,
    threads: options.Threads = None,
    seed: options.Seed = 0,
    cluster: options.Cluster = None,
    quiet: options.Quiet = False,
) -> None:
    """Learn an item graph from baskets."""
    check_model_output(output)
    from stablegraph import learning
    from stablegraph.io.inputs import list_files

    columns: dict[str, Any] = {
        "basket": basket,
        "item": item,
        "env": env,
        "quantity": quantity,
        "label": label,
        "exclude": exclude,
        "layout": layout.value,
        "encoding": encoding,
        "sheet": sheet,
        "date_format": date_format,
    }
    with console.session(quiet, threads):
        paths = list_files(files)
        check_writable(output, *paths)
        learner = learning.learner_named(method, device, seed)
        if device is not None and not hasattr(learner, "device"):
            raise InputError(f"{learner.name} always runs on the processor. Leave out --device, or use --method sgl.")
        if cluster is None:
            from stablegraph.io.baskets import read_baskets

            graph = learning.learn(read_baskets(paths, **columns), learner)
        else:
            from stablegraph.cluster.learning import learn_on_cluster

            graph = learn_on_cluster(cluster, paths, learner, **columns)
        graph.save(output)
    if not quiet:
        console.note(f"{graph.account}\nSaved {output}.")
        if not graph.why_empty:
            console.show(graph.links(_LINKS_SHOWN), "The strongest links:")
