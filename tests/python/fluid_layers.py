"""A call of each layer, for Paddle 1.8 and for scull. Each is an expression in the inputs below, and `L` for layers."""

import numpy as np
from fluid_scripts import floats, ids

# Declared shape, value and sequence lengths.
INPUTS = {
    "x": ([-1, 4], floats(3, 4), None),
    "y": ([-1, 4], floats(3, 4, seed=1), None),
    "positive": ([-1, 4], floats(3, 4, seed=2) * 0.4 + 0.5, None),
    "row": ([4], floats(4, seed=3), None),
    "one": ([1], floats(1, seed=4), None),
    "fixed": ([3, 4], floats(3, 4, seed=5), None),
    "cube": ([-1, 2, 3], floats(3, 2, 3), None),
    "image": ([-1, 4, 5, 6], floats(2, 4, 5, 6), None),
    "any_image": ([-1, 4, -1, -1], floats(2, 4, 5, 6), None),
    "label": ([-1, 1], ids(4, 3, 1), None),
    "whole": ([-1, 4], ids(9, 3, 4) + 1, None),
    "index": ([-1], np.array([2, 0]), None),
    "volume": ([-1, 2, 3, 4, 4], floats(2, 2, 3, 4, 4), None),
    "boxes": ([-1, 4], np.float32([[0, 0, 2, 3], [1, 1, 4, 4], [0, 1, 3, 2]]), [[1, 2]]),
    "letters": ([-1, 1], np.int32([[1], [2], [3], [1]]), [[1, 1, 2]]),
    "steps": ([-1, 12], floats(6, 12), [[2, 1, 3]]),
    "scores": ([-1, 1], floats(6, 1), [[2, 1, 3]]),
}

SIZES = np.float32([[3, 4, 1], [6, 5, 2]])  # The height, width and scale of two images.

# scull has no gradients for these, so their results are marked as constants.
FORWARD_ONLY = """
    L.maxout(image, 2); L.lrn(image, 3); L.bilinear_tensor_product(x, y, 2); L.kldiv_loss(x, positive)
    L.gather_nd(x, label % 3); L.index_sample(x, label); L.scatter(x, index, y[:2]); L.roll(x, 1, 1)
    L.scatter_nd_add(x, label % 3, y); L.multiplex([x, y], L.cast(label % 2, 'int32'))
    L.crop_tensor(fixed, [2, 2], [1, 1]); L.pad2d(image, [1, 0, 2, 1], 'reflect'); L.pixel_shuffle(image, 2)
    L.shuffle_channel(image, 2); L.temporal_shift(image, 2); L.unfold(image, 2, 2, 1)
    L.conv3d(volume, 3, 2, padding=1, act='relu'); L.conv3d_transpose(volume, 3, filter_size=2, stride=2)
    L.pool3d(volume, 2, 'avg', 2); L.resize_trilinear(volume, [2, 5, 3]); L.roi_align(image, boxes, 2, 2)
    L.roi_pool(image, boxes, 2, 2); L.box_coder(boxes, [0.1, 0.1, 0.2, 0.2], boxes * 2)
    L.addmm(x, y, L.concat([fixed, y[:1]]), 0.5, 2); L.dot(x, y); L.cross(cube[:2], cube[1:]); L.kron(x, fixed)
    L.dist(x, y, 3); L.trace(cube, 1, 1, 2); L.diag_embed(x, 1); L.tril(fixed, 1); L.triu(fixed)
    L.meshgrid([row, one])[0]; L.scatter_nd(label % 3, y, [3, 4])
    L.deformable_conv(image, image[:, :2], image[:, 2:3], 2, 1, groups=2, deformable_groups=1, im2col_step=1)
    L.deformable_conv(image, image[:, :2], None, 3, 1, groups=1, deformable_groups=1, im2col_step=1, modulated=False)
    L.interpolate(volume, scale=2, resample='TRILINEAR', data_format='NCDHW')
    L.resize_trilinear(volume, L.assign(np.int32([2, 5, 3])))
    L.spectral_norm(fixed, 1, 2); L.psroi_pool(image, boxes, 2, 1.0, 2, 1); L.box_clip(boxes, L.assign(SIZES))
    L.roi_align(image, boxes, 2, 2, rois_lod=L.cast(L.assign(np.int32([0, 2, 3])), 'int64'))
    L.roi_pool(image, boxes, 2, 2, rois_lod=L.cast(L.assign(np.int32([0, 2, 3])), 'int64'))
    L.distribute_fpn_proposals(boxes, 2, 3, 3, 3)[0][0]
    L.collect_fpn_proposals([boxes], [L.lod_reset(x[:, :1], boxes)], 2, 2, 5)
    L.uniform_random_batch_size_like(x, [-1, 2], seed=3)
    L.yolo_box(L.concat([image, image[:, :2]], 1)[:, :, :, :5], L.ones([2, 2], 'int32') * 9, [3, 4], 1, 0.1, 2)
"""

CALLS = [
    *(f"constant({call.strip()})" for call in FORWARD_ONLY.strip().replace("\n", ";").split(";")),
    *(f"L.{name}(x * 0.9)" for name in "acos asin tanh_shrink hard_shrink softshrink stanh mish".split()),
    *(f"L.{name}(x)" for name in "abs atan ceil cos erf exp floor gelu logsigmoid relu round sigmoid sin".split()),
    *(f"L.{name}(x)" for name in "softplus softsign square tanh leaky_relu relu6 elu selu swish hard_swish".split()),
    *(f"L.{name}(positive)" for name in "log reciprocal rsqrt sqrt".split()),
    *(f"L.elementwise_{name}(x, y)" for name in "add sub mul max min".split()),
    *(f"L.reduce_{name}(cube, {dim})" for name in "sum mean max min".split() for dim in ("None", "1", "[0, -1], True")),
    *(f"L.{name}(x, y)" for name in "equal not_equal less_than less_equal greater_than greater_equal".split()),
    *(f"L.sequence_pool(steps, '{name}')" for name in "average sum sqrt max first last".split()),
    *(f"x {sign} y" for sign in "+ - * < <= > >= == !=".split()),
    *(f"positive {sign} 2" for sign in "+ - * / ** <".split()),
    *(f"2 {sign} positive" for sign in "+ - * / **".split()),
    *"""
    x / positive; -x; np.float32(2) * x; whole // 2; whole % 3; whole / 2; x + whole; x.astype('float64')
    x[1]; x[-1]; x[1:, :2]; x[:, 1]; fixed[1, 2]; fixed[:, 0:4:2]; fixed[:, 3:0:-2]; fixed[::-1]
    L.hard_sigmoid(x, 0.7); L.brelu(x, -0.2, 0.3); L.pow(positive, 1.5); L.gelu(x, True); L.selu(x, 1.2, 1.1)
    L.sign(L.assign(floats(2, 2))); L.prelu(image, 'all'); L.prelu(image, 'channel'); L.prelu(image, 'element')
    L.softmax(cube); L.softmax(cube, axis=1); L.elementwise_div(x, positive); L.elementwise_pow(positive, x)
    L.elementwise_add(image, row, axis=1, act='relu'); L.elementwise_add(x, fixed); L.elementwise_mul(x, one, name='z')
    L.elementwise_mod(whole, whole - 3 + 5); L.elementwise_floordiv(whole * 3, whole)
    L.reduce_prod(L.assign(floats(2, 3)), 1); L.reduce_all(x < y, 1); L.reduce_any(x < y)
    L.mean(x); L.sum([x, y, x]); L.sums([x, y]); L.cumsum(x); L.cumsum(x, 0, True, True)
    L.mul(cube, L.transpose(fixed[:, :3], [1, 0]), 2); L.matmul(x, y, transpose_y=True, alpha=0.5)
    L.matmul(cube, fixed)
    L.scale(x, 2, 1, False, 'tanh'); L.scale(x, L.fill_constant([1], 'float32', 3)); L.clip(x, -0.5, 0.2)
    L.clip_by_norm(L.assign(floats(3, 3)), 1.0); L.increment(L.zeros([1], 'int64'), 2)
    L.argmax(x, 1); L.argmin(x); L.argsort(x, descending=True); L.topk(x, 2)
    L.logical_and(x < y, x < 0); L.logical_or(x < y, x < 0); L.logical_not(x < y)
    L.assign(x); L.assign(np.arange(6, dtype='int32').reshape(2, 3)); L.assign(x, L.create_tensor('float32'))
    L.fill_constant([2, 3], 'int64', 2**40 + 1); L.fill_constant([L.shape(x)[0], 2], 'float32', 0.1)
    L.fill_constant_batch_size_like(x, [2, -1], 'float32', 3, 0, 1); L.ones([2], 'int32'); L.zeros_like(x)
    L.ones_like(whole); L.range(1, 8, 2, 'int32'); L.uniform_random([2, 3], seed=3); L.gaussian_random([2, 3], 1, 2, 3)
    L.create_parameter([2, 3], 'float32'); L.create_global_var([2], 1.5, 'float32', True)
    L.reshape(x, [-1, 2]); L.reshape(cube, [0, -1], act='tanh'); L.reshape(x, [2, 6]); L.reshape(x, L.shape(y))
    L.reshape(L.reshape(cube, [-1, 3]), [L.shape(cube)[0], -1]); L.transpose(cube, [2, 0, 1]); L.flatten(cube, 2)
    L.squeeze(L.unsqueeze(x, [0, 2]), [0]); L.concat([x, y], 1); L.concat([x, fixed]); L.split(x, 2)
    L.split(cube, [1, -1], 2)[1]; L.stack([x, y], 1); L.unstack(cube, 1); L.slice(cube, [0, 2], [1, 0], [3, -1])
    L.strided_slice(cube, [2], [0], [3], [2]); L.expand(x, [2, 1]); L.expand_as(fixed[:1], fixed); L.gather(x, index)
    L.pad(x, [0, 1, 2, 0], 0.5); L.reverse(x, 1); L.shape(image); L.cast(x * 9, 'int32'); L.one_hot(label, 4)
    fluid.one_hot(label, 4); L.embedding(label, [4, 3], padding_idx=-1); fluid.embedding(whole, [10, 2], padding_idx=1)
    L.fc(cube, 2, 2, act='relu'); L.fc([x, cube], 2, bias_attr=False); L.fc(cube, 2, -1, name='head')
    L.batch_norm(image, 'relu'); L.batch_norm(image, data_layout='NHWC'); L.batch_norm(x, use_global_stats=True)
    L.group_norm(L.assign(floats(1, 4, 2, 2)), 2)
    L.layer_norm(cube)
    L.layer_norm(cube, False, True, 2); L.group_norm(image, 2, 0.1, 'w', 'b'); L.instance_norm(image)
    L.dropout(x, 0.4); L.dropout(x, 0.4, seed=5, dropout_implementation='upscale_in_train')
    L.conv2d(image, 2, 3, 2, 1); L.conv2d(any_image, 4, [1, 3], padding=[0, 1, 2, 0], dilation=2, groups=2)
    L.conv2d(image, 4, 3, padding='valid', groups=4, use_cudnn=False); L.conv2d(image, 2, 2, data_format='NHWC')
    L.conv2d(image, 2, 2, padding=[[0, 0], [0, 0], [1, 0], [0, 1]]); L.conv2d_transpose(image, 2, None, 3, 1, 2)
    L.conv2d_transpose(image, 2, [10, 12], stride=2); L.pool2d(image, 2, 'avg', 2, 1, ceil_mode=False, exclusive=False)
    L.pool2d(any_image, global_pooling=True); L.pool2d(image, 2, pool_stride=2, ceil_mode=True)
    L.adaptive_pool2d(image, 2); L.adaptive_pool2d(image, [1, 3], 'avg'); L.resize_bilinear(image, [7, 4])
    L.resize_nearest(any_image, scale=2); L.image_resize(image, [3, 3], align_corners=False, align_mode=0)
    L.grid_sampler(image, L.affine_grid(cube[:2], [2, 4, 5, 6]))
    L.cross_entropy(L.softmax(x), label); L.cross_entropy(L.softmax(x), L.label_smooth(L.one_hot(label, 4)), True)
    L.softmax_with_cross_entropy(x, label); L.sigmoid_cross_entropy_with_logits(x, L.cast(y > 0, 'float32') * 1)
    L.square_error_cost(x, y); L.mse_loss(x, y); L.log_loss(positive[:, :1], L.cast(label > 1, 'float32'))
    L.huber_loss(x[:, :1], y[:, :1], 0.3); L.smooth_l1(x, y, sigma=2.0); L.cos_sim(x, y); L.accuracy(x, label, 2)
    L.sequence_conv(steps, 2, 3, act='tanh'); L.sequence_first_step(steps); L.sequence_last_step(steps)
    L.sequence_softmax(scores); L.sequence_expand(x, steps); L.sequence_expand_as(x, steps)
    L.sequence_concat([steps, steps * 2]); L.sequence_reverse(steps); L.sequence_reshape(steps, 6)
    L.sequence_pad(steps, L.zeros([1], 'float32'))
    L.sequence_unpad(*L.sequence_pad(steps, L.zeros([1], 'float32'), 4))
    L.lod_reset(x, target_lod=[0, 1, 3]); L.dynamic_lstm(steps, 12, use_peepholes=False)[0]
    L.dynamic_gru(steps, 4, is_reverse=True, h_0=x)
    L.gru_unit(L.concat([x, y, x], 1), y, 12, origin_mode=True)[0]
    L.thresholded_relu(x, 0.2); L.logical_xor(x < y, x < 0); L.bmm(cube, L.transpose(cube, [0, 2, 1]))
    L.l2_normalize(cube, 1); L.affine_channel(image, row, row * 2); L.dice_loss(L.softmax(x), label)
    L.warpctc(steps, letters); L.ctc_greedy_decoder(steps, 0); L.auc(L.softmax(x[:, :2]), label % 2)[:2]
    L.index_select(x, index, 1); L.where(x < y); L.sequence_mask(index, 3); L.size(cube); L.rank(cube); L.is_empty(x)
    L.linspace(1, 3, 5, 'float32'); L.eye(2, 3, [2]); L.pad2d(image, [1, 0, 2, 1], pad_value=2.0)
    L.im2sequence(image, 2, 2); L.prior_box(image, image, [2.0], [3.0], [2.0], flip=True); L.Print(x, summarize=2)
    L.anchor_generator(image, [4, 8], [0.5, 1], stride=[2, 2])
    L.multiclass_nms(L.unsqueeze(L.assign(INPUTS['boxes'][1]), 0), L.assign(floats(1, 2, 3) + 1), 0.1, 9, 2)
    L.matrix_nms(L.unsqueeze(L.assign(INPUTS['boxes'][1]), 0), L.assign(floats(1, 2, 3) + 1), 0.1, 0.1, 9, 2)
    L.detection_output(L.unsqueeze(x, 0), L.unsqueeze(y, 0), L.assign(INPUTS['boxes'][1]), positive)
    L.density_prior_box(image[:, :, :2, :3], image, [2], [3.0], [1.0, 2.0], clip=True)
    L.allclose(x, y, 1.0, 1.0); L.flip(x, [1])
    L.generate_proposals(image[:, :1], image, L.assign(SIZES), *L.anchor_generator(image, [2], [1], stride=[1, 1]), 9)
    L.log1p(positive); L.log_softmax(cube, 1); L.logsumexp(cube, 1); L.unique(L.reshape(whole, [-1]))
    L.shard_index(label, 4, 2, 1); L.gather_tree(L.reshape(whole, [3, 2, 2]), L.reshape(whole % 2, [3, 2, 2]))
    L.arange(1, 4); L.full([2, 1], 3, dtype='int64'); L.full_like(x, 2); L.full_like(x, 2, dtype='int32')
    L.elementwise_equal(label, label % 2); L.nonzero(x < y); L.nonzero(x < y, True); L.t(x); L.addcmul(x, y, x, 0.5)
    L.lod_append(boxes, [0, 1, 2, 3]); L.image_resize_short(image, 7); L.interpolate(image, [3, 7])
    L.npair_loss(fixed, fixed * fixed, L.assign(np.float32([1, 0, 1])), 0.1)
    L.yolov3_loss(L.reshape(image, [1, 6, 5, 8])[:, :, :, :5], *truths(L, positive, label), [3, 4], [0], 1, 0.7, 2)
    L.hsigmoid(x, label, 5); L.hsigmoid(x, label, 4, bias_attr=False)
    fluid.nets.scaled_dot_product_attention(cube, cube * 2, cube + 1)
    fluid.nets.scaled_dot_product_attention(image[:, 0], image[:, 1], image[:, 2], 3)
    fluid.nets.glu(x); L.autoincreased_step_counter(begin=3)
    """.replace("\n", ";").split(";"),
    *(
        f"L.create_parameter([2, 3, 4, 4], 'float32', default_initializer=fluid.initializer.{call})"
        for call in (
            "Constant(2)",
            "Uniform(1, 3, 5)",
            "Normal(1, 3)",
            "TruncatedNormal(1, 3)",
            "Xavier(False)",
            "Xavier(fan_in=3)",
            "MSRA()",
            "MSRA(False, 7)",
            "Bilinear()",
        )
    ),
]
CALLS = [call.strip() for call in CALLS if call.strip()]


def digest(tensor, with_lod):
    """The shape, the LoD, and sums that change if any element changes or moves."""
    array = np.array(tensor)
    values = array.astype("float64").ravel()
    sums = [values.sum(), abs(values).sum(), values @ np.cos(np.arange(values.size))]
    return {
        "type": f"{array.dtype} {list(array.shape)} {tensor.lod() * with_lod}",
        "sums": [float(f"{s:.7g}") for s in sums],
    }


def truths(layers, boxes, labels):
    """Of one image, for YOLO's loss, which has one class."""
    return constant(layers.reshape(boxes, [1, 3, 4])), layers.cast(layers.reshape(labels * 0, [1, 3]), "int32")


def constant(result):
    (result[0] if isinstance(result, tuple) else result).stop_gradient = True
    return result


def build(fluid, call):
    """The call and its backward pass: both programs, the feed, the results, and the names of the gradients."""
    main, startup = fluid.Program(), fluid.Program()
    main.random_seed = startup.random_seed = 7
    names = [name for name in INPUTS if name in compile(call, "", "eval").co_names]
    with fluid.program_guard(main, startup), fluid.unique_name.guard():
        inputs = {n: fluid.data(n, INPUTS[n][0], INPUTS[n][1].dtype, len(INPUTS[n][2] or [])) for n in names}
        sources = [variable for name, variable in inputs.items() if INPUTS[name][1].dtype == "float32"]
        for source in sources:
            source.stop_gradient = False
        result = eval(call, {**globals(), "fluid": fluid, "L": fluid.layers, **inputs})
        results = list(result) if isinstance(result, (list, tuple)) else [result]
        gradients = []
        first, sources = results[0], sources + main.all_parameters()
        is_constant = call.startswith(("L.accuracy", "L.ones_like", "L.create")) or first.stop_gradient
        if sources and not is_constant and first.dtype == fluid.core.VarDesc.VarType.FP32:
            fluid.backward.append_backward(fluid.layers.reduce_sum(fluid.layers.sin(first * 0.7 + 0.2)))
            gradients = [v.name + "@GRAD" for v in sources if main.global_block().has_var(v.name + "@GRAD")]
    place = fluid.CPUPlace()
    feed = {n: fluid.create_lod_tensor(*INPUTS[n][1:], place) if INPUTS[n][2] else INPUTS[n][1] for n in names}
    return main, startup, feed, results, gradients


def run(fluid, main, startup, feed, results, gradients):
    executor = fluid.Executor(fluid.CPUPlace())
    with fluid.scope_guard(fluid.Scope()):
        executor.run(startup)
        values = executor.run(main, feed, results + gradients, return_numpy=False)
    return [digest(value, with_lod=i < len(results)) for i, value in enumerate(values)]


def evaluate(fluid, call):
    built = main, _, _, results, _ = build(fluid, call)
    return {
        "declared": [list(variable.shape) for variable in results],
        "parameters": {parameter.name: list(parameter.shape) for parameter in main.all_parameters()},
        "values": run(fluid, *built),
    }


def check(values, expected, call):
    assert [value["type"] for value in values] == [value["type"] for value in expected], call
    for ours, theirs in zip(values, expected):
        np.testing.assert_allclose(ours["sums"], theirs["sums"], atol=1e-4 * max(theirs["sums"][1], 0.1), err_msg=call)
