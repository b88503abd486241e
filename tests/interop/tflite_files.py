"""Writing small TensorFlow Lite files, and LiteRT as their judge."""

import flatbuffers
import numpy as np
import tflite

SAME, VALID = tflite.Padding.SAME, tflite.Padding.VALID
RELU, RELU6 = tflite.ActivationFunctionType.RELU, tflite.ActivationFunctionType.RELU6
_OPTIONS = {
    "CONV_2D": "Conv2DOptions",
    "DEPTHWISE_CONV_2D": "DepthwiseConv2DOptions",
    "MAX_POOL_2D": "Pool2DOptions",
    "AVERAGE_POOL_2D": "Pool2DOptions",
    "FULLY_CONNECTED": "FullyConnectedOptions",
    "SOFTMAX": "SoftmaxOptions",
    "LEAKY_RELU": "LeakyReluOptions",
    "MEAN": "ReducerOptions",
    "ADD": "AddOptions",
}
_FIXED = {"SOFTMAX": (1 / 256, 0), "LOGISTIC": (1 / 256, 0), "TANH": (1 / 128, 128)}


def _table(builder, kind, **fields):
    getattr(tflite, f"{kind}Start")(builder)
    for name, value in fields.items():
        getattr(tflite, f"{kind}Add{name}")(builder, value)
    return getattr(tflite, f"{kind}End")(builder)


def _tables(builder, tables):
    builder.StartVector(4, len(tables), 4)
    for table in reversed(tables):
        builder.PrependUOffsetTRelative(table)
    return builder.EndVector()


class Net:
    """Each call appends an operator that reads the last one's result. A grid is the unit of a
    tensor's bytes, and the code for zero counted from the lowest."""

    def __init__(self, shape, dtype="int8", grid=(1 / 32, 120)):
        self.dtype, self.rng = np.dtype(dtype), np.random.default_rng(0)
        self.tensors, self.operators = [], []
        self.last = self._computed(shape, grid)

    @property
    def shape(self):
        return self.tensors[self.last][0]

    def _add(self, shape, dtype, scale=(), zero=0, axis=0, data=None):
        self.tensors.append((tuple(shape), np.dtype(dtype), np.ravel(scale), zero, axis, data))
        return len(self.tensors) - 1

    def _computed(self, shape, grid):
        if self.dtype.kind == "f":
            return self._add(shape, self.dtype)
        return self._add(shape, self.dtype, grid[0], grid[1] + np.iinfo(self.dtype).min)

    def ints(self, values):
        return self._add(np.shape(values), "int32", data=np.asarray(values, "<i4"))

    def _parameters(self, shape, axis):
        """Weights, with a scale for each filter in int8, and their biases."""
        filters = shape[axis]
        weights = self.rng.normal(0, 1.2 / np.sqrt(np.prod(shape) / filters), shape)
        bias = self.rng.normal(0, 0.2, filters)
        if self.dtype.kind == "f":
            return [
                self._add(each.shape, "f4", data=each.astype("<f4")) for each in (weights, bias)
            ]
        others = tuple(n for n in range(len(shape)) if n != axis or len(shape) == 2)
        scale, zero = np.abs(weights).max(axis=others, keepdims=True) / 127, 0
        if self.dtype.kind == "u":
            scale = np.ptp(weights) / 254
            zero = int(np.ceil(-weights.min() / scale))
        codes = (np.round(weights / scale) + zero).astype(self.dtype)
        unit = np.ravel(scale).astype("f4") * self.tensors[self.last][2].astype("f4")
        return [
            self._add(shape, self.dtype, scale, zero, axis, codes),
            self._add([filters], "int32", unit, data=np.round(bias / unit).astype("<i4")),
        ]

    def __call__(self, name, *more, shape=None, grid=None, **options):
        _, _, scale, zero, *_ = self.tensors[self.last]
        own = (scale, zero - np.iinfo(self.dtype).min) if len(scale) else None
        made = self._computed(shape or self.shape, _FIXED.get(name) or grid or own)
        self.operators.append((name, [self.last, *more], made, options))
        self.last = made
        return self

    def _slid(self, kernel, stride, padding, channels):
        cut = 0 if padding == SAME else kernel - 1
        return (1, *(-(-(side - cut) // stride) for side in self.shape[1:3]), channels)

    def conv(self, filters, kernel, stride=1, padding=SAME, fused=0, dilation=1, multiplier=0):
        """Depthwise if it has a multiplier."""
        channels, reach = self.shape[3], (kernel - 1) * dilation + 1
        filters = multiplier * channels or filters
        shape = (1, kernel, kernel, filters) if multiplier else (filters, kernel, kernel, channels)
        options = {"DepthMultiplier": multiplier} if multiplier else {}
        return self(
            "DEPTHWISE_CONV_2D" if multiplier else "CONV_2D",
            *self._parameters(shape, 3 if multiplier else 0),
            shape=self._slid(reach, stride, padding, filters),
            grid=(6 / 255, 0) if fused else (1 / 24, 131),
            **{"Padding": padding, "StrideH": stride, "StrideW": stride, **options},
            **{"DilationHFactor": dilation, "DilationWFactor": dilation},
            FusedActivationFunction=fused,
        )

    def pool(self, name, kernel, stride, padding=VALID):
        sizes = {
            "FilterHeight": kernel,
            "FilterWidth": kernel,
            "StrideH": stride,
            "StrideW": stride,
        }
        shape = self._slid(kernel, stride, padding, self.shape[3])
        return self(name, shape=shape, Padding=padding, **sizes)

    def dense(self, outputs, fused=0):
        parameters = self._parameters((outputs, int(np.prod(self.shape))), 0)
        made = {"shape": (1, outputs), "grid": (1 / 24, 0 if fused else 125)}
        return self("FULLY_CONNECTED", *parameters, **made, FusedActivationFunction=fused)

    def _tensor(self, builder, n):
        shape, dtype, scale, zero, axis, _ = self.tensors[n]
        fields = {"Shape": builder.CreateNumpyVector(np.array(shape, "<i4")), "Buffer": n + 1}
        if len(scale):
            scales = builder.CreateNumpyVector(scale.astype("<f4"))
            zeros = builder.CreateNumpyVector(np.full(len(scale), zero, "<i8"))
            given = {
                "Scale": scales,
                "ZeroPoint": zeros,
                "QuantizedDimension": axis * (len(scale) > 1),
            }
            fields["Quantization"] = _table(builder, "QuantizationParameters", **given)
        return _table(
            builder, "Tensor", Type=getattr(tflite.TensorType, dtype.name.upper()), **fields
        )

    def content(self):
        builder = flatbuffers.Builder()

        def numbers(values):
            return builder.CreateNumpyVector(np.array(values, "<i4"))

        buffers, codes, operators = [], [], []
        for data in (None, *(tensor[-1] for tensor in self.tensors)):
            builder.Prep(16, 0 if data is None else data.nbytes)
            given = {} if data is None else {"Data": builder.CreateByteVector(data.tobytes())}
            buffers.append(_table(builder, "Buffer", **given))
        for n, (name, inputs, output, options) in enumerate(self.operators):
            code = getattr(tflite.BuiltinOperator, name)
            both = {"BuiltinCode": code, "DeprecatedBuiltinCode": min(code, 127)}
            codes.append(_table(builder, "OperatorCode", **both))
            fields = {"OpcodeIndex": n, "Inputs": numbers(inputs), "Outputs": numbers([output])}
            if kind := _OPTIONS.get(name):
                fields["BuiltinOptions"] = _table(builder, kind, **options)
                fields["BuiltinOptionsType"] = getattr(tflite.BuiltinOptions, kind)
            operators.append(_table(builder, "Operator", **fields))
        tensors = _tables(builder, [self._tensor(builder, n) for n in range(len(self.tensors))])
        ends = {"Inputs": numbers([0]), "Outputs": numbers([self.last])}
        graph = _table(
            builder, "SubGraph", Tensors=tensors, Operators=_tables(builder, operators), **ends
        )
        parts = {"OperatorCodes": codes, "Subgraphs": [graph], "Buffers": buffers}
        parts = {name: _tables(builder, tables) for name, tables in parts.items()}
        builder.Finish(_table(builder, "Model", Version=3, **parts), b"TFL3")
        return bytes(builder.Output())

    def save(self, path):
        path.write_bytes(self.content())
        return path


def residual(dtype="int8"):
    net = Net((1, 9, 8, 3), dtype).conv(6, 3, fused=RELU)
    shortcut = net.last
    net.conv(0, 3, fused=RELU6, multiplier=1).conv(6, 1)
    net("ADD", shortcut, grid=(1 / 30, 0), FusedActivationFunction=RELU).pool("MAX_POOL_2D", 2, 2)
    net("MEAN", net.ints([1, 2]), shape=(1, 6), grid=(1 / 50, 0))
    return net.dense(4)("SOFTMAX", Beta=1.0)


def in_litert(path, rows):
    """In real units, both ways."""
    from ai_edge_litert.interpreter import Interpreter

    runtime, answers = Interpreter(str(path), num_threads=1), []
    runtime.allocate_tensors()
    (given,), (made,) = runtime.get_input_details(), runtime.get_output_details()
    (scale, zero), (out_scale, out_zero) = given["quantization"], made["quantization"]
    for row in rows:
        if scale:
            kind = np.iinfo(given["dtype"])
            row = np.clip(np.round(row / scale) + zero, kind.min, kind.max)
        runtime.set_tensor(given["index"], row.reshape(given["shape"]).astype(given["dtype"]))
        runtime.invoke()
        answers.append(runtime.get_tensor(made["index"]).ravel().astype(float))
    return (np.array(answers) - out_zero) * (out_scale or 1)
