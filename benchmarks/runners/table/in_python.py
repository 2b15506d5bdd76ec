"""A job through the estimators, in a process of its own: FOLDER OUT METRIC.

The fit counts the imports and the reading. The prediction is on the data as it was read.
"""

import json
import sys
from pathlib import Path

from benchmarks.data.problem import Problem
from benchmarks.tools.cost import since, usage


def main(folder: Path, out: Path, metric: str) -> None:
    problem, start = Problem.load(folder), usage()
    import hopstack

    read = hopstack.read_graphs if problem.estimator.startswith("Graph") else hopstack.read_graph
    data = read(**problem.data)
    options = {"top": problem.asked.get("top")} if problem.asked else {"metric": metric}
    model = getattr(hopstack, problem.estimator)(**options, random_state=problem.seed).fit(data)
    fit, start = since(start), usage()
    pairs = problem.asked.get("pairs")
    answers = model.score_pairs(data, pairs) if pairs else model.predict_frame(data)
    found = {"fit": fit, "predict": since(start), "estimate": model.estimate_}
    answers.write_csv(out / "predictions.csv")
    (out / "found.json").write_text(json.dumps(found))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])
