"""What a data scientist would build by hand, with each library's defaults."""

import numpy as np
import scipy.sparse as sp
from sklearn.decomposition import TruncatedSVD
from sklearn.ensemble import IsolationForest
from sklearn.feature_extraction.text import TfidfTransformer

from benchmarks.quality.source import Model, Source
from benchmarks.quality.tokens import TokenTable, averaged_over_rows, column_tokens

_SVD_DIMENSIONS = 128


def cbow(source: Source, seed: int) -> Model:
    return _word2vec(source, seed, skip_gram=False)


def skip_gram(source: Source, seed: int) -> Model:
    return _word2vec(source, seed, skip_gram=True)


def one_hot(source: Source, _seed: int) -> Model:
    return averaged_over_rows(source, _features(source))


def tfidf(source: Source, _seed: int) -> Model:
    return averaged_over_rows(source, _weighted(TokenTable(source).rows))


def tfidf_svd(source: Source, seed: int) -> Model:
    tokens = TokenTable(source)
    svd = TruncatedSVD(min(_SVD_DIMENSIONS, tokens.rows.shape[1] - 1), random_state=seed)
    row_vectors = svd.fit_transform(_weighted(tokens.rows))
    return tokens.model(svd.components_.T * svd.singular_values_, row_vectors)


def isolation_forest(source: Source, seed: int) -> Model:
    features = _features(source).toarray()
    forest = IsolationForest(random_state=seed).fit(features)
    return Model(row_commonality=forest.score_samples(features))


def _word2vec(source: Source, seed: int, *, skip_gram: bool) -> Model:
    """A row is a sentence, and its key is one of the words."""
    from gensim.models import Word2Vec  # The other contenders run without it.

    tokens = TokenTable(source)
    row_count, token_count = tokens.rows.shape
    sentences = [row.tolist() for row in np.split(tokens.rows.indices, tokens.rows.indptr[1:-1])]
    if source.has_key:
        sentences = [[token_count + number, *row] for number, row in enumerate(sentences)]
    learned = Word2Vec(
        [list(map(str, sentence)) for sentence in sentences],
        sg=int(skip_gram),
        window=max(map(len, sentences)),
        min_count=1,
        workers=1,
        seed=seed,
    ).wv
    vectors = learned[list(map(str, range(token_count + row_count * source.has_key)))]
    return tokens.model(vectors[:token_count], vectors[token_count:])


def _weighted(tokens: sp.csr_array) -> sp.csr_array:
    return sp.csr_array(TfidfTransformer().fit_transform(tokens))


def _features(source: Source) -> sp.csr_array:
    """One-hot categories, TF-IDF words, and z-scores in which a missing number is the mean."""
    blocks = []
    for column, cells in source.frame.items():
        if column in source.numeric:
            z_scores = ((cells - cells.mean()) / cells.std()).fillna(0)
            blocks.append(sp.csr_array(z_scores.to_numpy()[:, None]))
        else:
            tokens = column_tokens(source, column)
            blocks.append(_weighted(tokens) if column in source.text else tokens)
    return sp.hstack(blocks, format="csr", dtype=np.float32)
