"""From a study to its graph, with the links chosen by tests at an error rate."""

from dataclasses import replace

from stablegraph.bridges import remarks
from stablegraph.bridges.findings import Families, Inquiry, find, find_changes
from stablegraph.bridges.inference.kinship import are_genotypes
from stablegraph.bridges.inference.regression import Associations
from stablegraph.bridges.inference.scan import judged, scan_promising
from stablegraph.bridges.preprocessing.clusters import refuse_unnamed_clusters
from stablegraph.bridges.preprocessing.scores import Scores
from stablegraph.bridges.preprocessing.series import refuse_rows_in_order
from stablegraph.bridges.recording import Run, record
from stablegraph.bridges.study import Study
from stablegraph.data.errors import warn
from stablegraph.graph import Graph
from stablegraph.model.bridge_evidence import ALL
from stablegraph.runtime import progress
from stablegraph.runtime.blas import one_blas_thread


def learn_by_tests(study: Study, level: float) -> Graph:
    options = study.options
    if options.objective == "paper":
        warn(
            "Tests choose the links at an error rate, so `objective='paper'` changes nothing. For the published "
            "estimator's links, give `links` or `penalty`."
        )
    inquiry = Inquiry(
        given=options.given,
        factors=options.named_factors,
        within=options.within,
        level=level,
        listed=None if study.listed is None else study.listed.pairs,
        seeks_factors=options.seeks_factors,
        related=not options.independent and are_genotypes(study.prepared.untransformed.get(options.given, ())),
    )
    with one_blas_thread():
        # Siblings often stand in neighbouring rows, and kinship allows for that.
        if not (options.independent or inquiry.related or study.preparation.lags):
            refuse_unnamed_clusters(study.table, study.prepared, study.scores, options.within, options.given == ALL)
            refuse_rows_in_order(study.scores, study.table.places[study.prepared.rows], options.within)
        run = run_tests(study.scores, inquiry)
        advice = ""
        if options.given == ALL and study.listed is None:
            plain = _plain_associations(run.plain, level)
            run = replace(run, plain_bar=plain.bar(level))
            advice = remarks.other_questions(run.findings, plain)
        return graph_of(study, run, f"No pair can be told from chance at `fdr={level:g}`.", advice)


def run_tests(scores: Scores, inquiry: Inquiry) -> Run:
    pairs = max(scores.design.pair_count, len(scores.design.names) ** 2 // 2 * inquiry.within)
    with progress.step("Testing the pairs"):
        return Run(scores, inquiry, find(scores, inquiry), Associations(scores), inquiry.level / pairs)


def _plain_associations(question: Associations, level: float) -> Families:
    """The strongest of them, to tell whether another question would find much more."""
    inside = len(question.terms.design.groups) == 1
    with progress.step("Counting the plain associations"):
        scan = scan_promising(question, inside, level)
    return Families(question, {inside: judged(question.terms, scan, scan.p_values, level)})


def graph_of(study: Study, run: Run, if_empty: str, advice: str = "") -> Graph:
    """The last steps, whatever chose the links: any changes between the sides, and the record of the evidence."""
    if study.scores.design.side_of is not None:
        with progress.step("Comparing the sides"):
            inquiry = replace(run.inquiry, listed=None if study.listed is None else study.listed.pairs)
            changes = find_changes(run.findings.families.question, inquiry)
        run = replace(run, changes=changes.families)
        if changes.behind_factors:
            study = replace(study, account=study.account.extended(remarks.changed_factors(changes.behind_factors)))
    with progress.step("Weighing the evidence"):
        model = record(run, study)
    return Graph(remarks.remarked(model, if_empty, advice))
