"""What one would run instead of `stablegraph learn`, from a CSV file to a saved model: peers.py cosine|ease IN OUT"""

import os
import sys


def purchases(path):
    import numpy as np
    import pandas as pd
    from scipy.sparse import csr_matrix

    lines = pd.read_csv(path, engine="pyarrow", dtype="string[pyarrow]", usecols=["basket", "item"])
    codes = [lines[name].factorize()[0] for name in ("basket", "item")]
    return csr_matrix((np.ones(len(lines)), codes))


def cosine(source, target):
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as implicit asks, since it runs its own threads
    import implicit.nearest_neighbours

    neighbours = implicit.nearest_neighbours.CosineRecommender(K=100)
    neighbours.fit(purchases(source), show_progress=False)
    neighbours.save(target)


def ease(source, target):
    """In single precision and in place, which is the least that dense EASE can cost."""
    import numpy as np
    from scipy import linalg, sparse

    matrix = purchases(source).astype(np.float32)
    gram = (matrix.T @ matrix + 100 * sparse.identity(matrix.shape[1], np.float32)).toarray(order="F")
    factor, _ = linalg.cho_factor(gram, overwrite_a=True, check_finite=False)
    np.save(target, linalg.lapack.spotri(factor, overwrite_c=True)[0])


if __name__ == "__main__":
    name, *paths = sys.argv[1:]
    (cosine if name == "cosine" else ease)(*paths)
