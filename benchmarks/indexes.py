"""The peers. Each yields ladders: lists of ever slower, ever surer searches of one index."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import manyclass as mc
from manyclass import _native
from manyclass.heads.compressed import weights_of
from manyclass.screens.factorise import factorise

BIAS_COLUMNS = 16


class Centred:
    """The head as a search for the largest inner product: centred both ways, with the bias."""

    def __init__(self, head, calibration):
        self.mean = calibration.mean(axis=0)
        weights = head.weights - head.weights.mean(axis=0)
        offsets = head.bias + weights @ self.mean
        offsets -= offsets.mean()
        # The offsets' size is split evenly between the two sides, over several columns.
        ratio = (calibration - self.mean).std() / weights.std()
        self.constant = np.sqrt(offsets.std() * ratio / BIAS_COLUMNS)
        columns = np.tile(offsets[:, None] / self.constant / BIAS_COLUMNS, BIAS_COLUMNS)
        self.points = np.hstack([weights, columns], dtype=np.float32)
        self.points /= np.linalg.norm(self.points, axis=1).mean()
        self.calibration = Centred.queries(self, calibration)
        self.n_lists = round(np.sqrt(len(weights)))

    def queries(self, X):
        """Not timed, in the peers' favour."""
        return np.pad(X - self.mean, [(0, 0), (0, BIAS_COLUMNS)], constant_values=self.constant)


class Turned(Centred):
    """As our low-bit screens see it: balanced between row and class, and turned at random."""

    def __init__(self, head, calibration):
        rng = np.random.default_rng(0)
        factors = factorise(weights_of(head), calibration, head.n_features, rng)
        decoder, size = factors.leading(factors.rank)
        turn = np.linalg.qr(rng.standard_normal((len(size), len(size)))).Q
        self.projection = np.float32(factors.projection * np.sqrt(size) @ turn)
        self.mean_row = factors.mean_row
        offsets = head.bias + head.weights @ factors.mean_row
        turned = mc.LinearHead(decoder @ np.float32(turn / np.sqrt(size)[:, None]), offsets)
        super().__init__(turned, (calibration - self.mean_row) @ self.projection)
        # The offsets' columns are turned in too, so that all coordinates are alike.
        width = self.points.shape[1]
        self._rotation = np.linalg.qr(rng.standard_normal((width, width), np.float32)).Q
        self.points = self.points @ self._rotation

    def queries(self, X):
        return super().queries((X - self.mean_row) @ self.projection) @ self._rotation


def doubling(start, stop):
    return [start * 2**i for i in range(20) if start * 2**i <= stop]


def onnx_int8(data):
    from onnxruntime.quantization import quantize_dynamic

    seven_bits = _native.kernels() in ("avx2", "avx512bw")  # which saturate on eight
    yield _onnx(data, partial(quantize_dynamic, per_channel=True, reduce_range=seven_bits))


def onnx_4_bits(data):
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    def quantise(model, path):
        quantiser = MatMulNBitsQuantizer(model, block_size=128, is_symmetric=True, accuracy_level=4)
        quantiser.process()
        quantiser.model.save_model_to_file(str(path))

    yield _onnx(data, quantise)


def _onnx(data, quantise):
    import onnxruntime
    from onnx import TensorProto, helper, numpy_helper

    graph = helper.make_graph(
        [helper.make_node("MatMul", ["X", "W"], ["scores"])],
        "head",
        [helper.make_tensor_value_info("X", TensorProto.FLOAT, [None, data.points.shape[1]])],
        [helper.make_tensor_value_info("scores", TensorProto.FLOAT, [None, len(data.points)])],
        [numpy_helper.from_array(data.points.T, "W")],
    )
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    with tempfile.TemporaryDirectory() as folder:
        quantise(model, Path(folder, "q.onnx"))
        session = onnxruntime.InferenceSession(Path(folder, "q.onnx"), options)

    def search(k, X):
        found = []
        for block in np.split(X, range(128, len(X), 128)):
            scores, rows, best = session.run(None, {"X": block})[0], np.arange(len(block)), []
            for _ in range(k):
                best.append(scores.argmax(axis=1))
                scores[rows, best[-1]] = -np.inf
            best = np.stack(best, axis=1)
            found.append(best[rows, np.vecdot(data.points[best], block[:, None]).argmax(axis=1)])
        return np.concatenate(found)

    return [partial(search, k) for k in doubling(1, 16)]


def _refined(index, points):
    """Return search(shortlist, X, probes), with exact scores for the shortlist."""
    import faiss

    refined = faiss.IndexRefineFlat(index)
    refined.add(points)

    def search(shortlist, X, probes=None):
        refined.k_factor = shortlist
        if probes:
            index.nprobe = probes
        faiss.omp_set_num_threads(1)
        return refined.search(X, 1)[1][:, 0]

    return search


def centred_svd(data):
    import faiss

    weights, width = data.points[:, :-BIAS_COLUMNS], data.points.shape[1]
    directions = np.linalg.eigh(weights.T @ weights).eigenvectors[:, ::-1]
    for rank in (len(directions) // 8, len(directions) // 4, len(directions) // 2):
        matrix = np.zeros((rank + 1, width), np.float32)
        matrix[:rank, :-BIAS_COLUMNS] = directions[:, :rank].T
        matrix[rank, -BIAS_COLUMNS:] = BIAS_COLUMNS**-0.5
        transform = faiss.LinearTransform(width, rank + 1)
        faiss.copy_array_to_vector(matrix.ravel(), transform.A)
        transform.is_trained = True
        index = faiss.IndexPreTransform(transform, faiss.IndexFlatIP(rank + 1))
        search = _refined(index, data.points)
        yield [partial(search, shortlist) for shortlist in (2, 4, 8, 16, 64, 256, 1024, 4096)]


def _trained(data, description):
    import faiss

    faiss.omp_set_num_threads(2)
    index = faiss.index_factory(data.points.shape[1], description, faiss.METRIC_INNER_PRODUCT)
    index.train(data.points[np.random.default_rng(0).permutation(len(data.points))[:50_000]])
    return index


def faiss_fast_scan(data):
    for per_code in (2, 4, 8):
        index = _trained(data, f"PQ{data.points.shape[1] // per_code}x4fs")
        search = _refined(index, data.points)
        yield [partial(search, shortlist) for shortlist in doubling(4, 4096)]


def faiss_ivf(data):
    for per_code, shortlists in ((2, (16, 64)), (4, (64, 256))):
        index = _trained(data, f"IVF{data.n_lists},PQ{data.points.shape[1] // per_code}x4fsr")
        search = _refined(index, data.points)
        for shortlist in shortlists:
            yield [partial(search, shortlist, probes=n) for n in _probes(data.n_lists)]


def faiss_rabitq(data):
    for bits in ("", "2"):
        search = _refined(_trained(data, f"RaBitQfs{bits}"), data.points)
        yield [partial(search, shortlist) for shortlist in doubling(2, 1024)]


def faiss_ivf_rabitq(data):
    search = _refined(_trained(data, f"IVF{data.n_lists},RaBitQfs"), data.points)
    for shortlist in (16, 64):
        yield [partial(search, shortlist, probes=n) for n in _probes(data.n_lists)]


def faiss_hnsw(data):
    import faiss

    index = _trained(data, "HNSW32")
    index.add(data.points)

    def search(width, X):
        index.hnsw.efSearch = width
        faiss.omp_set_num_threads(1)
        return index.search(X, 1)[1][:, 0]

    yield [partial(search, width) for width in doubling(8, 4096)]


def _probes(n_lists):
    shares = (0.02, 0.04, 0.08, 0.15, 0.25, 0.4, 0.6, 1)
    return sorted({max(1, round(n_lists * share)) for share in shares})


def scann(data):
    from scann import scann_ops_pybind

    def search(index, shortlist, probes, X):
        if len(X) == 1:
            return index.search(X[0], 1, shortlist, probes)[0]
        return index.search_batched(X, 1, shortlist, probes)[0][:, 0]

    for per_code, shortlists in ((2, (16, 64)), (4, (64, 256))):
        index = scann_ops_pybind.builder(data.points, 1, "dot_product").tree(
            data.n_lists, 1, 50_000
        )
        index = index.score_ah(per_code, 0.2, 50_000).reorder(100).build()
        for shortlist in shortlists:
            yield [partial(search, index, shortlist, n) for n in _probes(data.n_lists)]


def lorann(data):
    from lorann import LorannIndex

    def search(index, shortlist, probes, X):
        return np.ravel(index.search(X[0] if len(X) == 1 else X, 1, probes, shortlist, n_threads=1))

    for rank, trained_on_rows in ((128, True), (256, True), (256, False)):
        index = LorannIndex(data.points, data.n_lists, rank, quantization_bits=8)
        index.build(training_queries=data.calibration if trained_on_rows else None)
        for shortlist in (16, 128, 1024):
            yield [partial(search, index, shortlist, n) for n in _probes(data.n_lists)]


PEERS = {
    "ONNX Runtime int8": (Centred, onnx_int8),
    "Centred SVD": (Centred, centred_svd),
    "FAISS PQ fast scan": (Centred, faiss_fast_scan),
    "FAISS IVF": (Centred, faiss_ivf),
    "FAISS HNSW": (Centred, faiss_hnsw),
    "ScaNN": (Centred, scann),
    "LoRANN": (Centred, lorann),
    "ONNX Runtime int8, turned": (Turned, onnx_int8),
    "ONNX Runtime 4 bits": (Turned, onnx_4_bits),
    "FAISS RaBitQ": (Turned, faiss_rabitq),
    "FAISS IVF RaBitQ": (Turned, faiss_ivf_rabitq),
}
