// rules.h has the notation.
#include "framework/program/io/pir/rules.h"

namespace scull::core::pir {
namespace {

constexpr Row kRows[] = {
    // Creation and copies.
    {"full>fill_constant", "-", "Out"},
    {"full_with_tensor>fill_constant", "@value|ValueTensor @shape[]", "Out"},
    {"empty>fill_constant", "@shape[]", "Out", "value=0"},
    {"full_like>fill_any_like fill>fill_any_like", "X @value", "Out", "dtype=result"},
    {"empty_like>fill_any_like", "X", "Out", "value=0 dtype=result"},
    {"full_batch_size_like>fill_constant_batch_size_like uniform_random_batch_size_like", "Input", "Out"},
    {"assign_value", "-", "Out"},
    {"full_int_array>assign_value", "", "Out", "value>values dtype=result"},
    {"uniform>uniform_random", "@shape[] @min @max", "Out"},
    {"gaussian>gaussian_random randint", "@shape[]", "Out"},
    {"multinomial", "X @num_samples", "Out"},
    {"bernoulli", "X", "Out"},
    {"truncated_gaussian_random", "", "Out"},
    {"linspace", "Start Stop Num", "Out"},
    {"eye", "@num_rows @num_columns", "Out"},
    {"assign assign_array>assign share_data>assign memcpy>assign memcpy_d2h>assign memcpy_h2d>assign print>assign "
     "is_empty",
     "X", "Out"},
    {"increment", "X", "Out", "value>step"},
    {"assign_out_>assign", "X -", "Out=1"},
    {"cast", "X", "Out", "out_dtype=result"},
    {"shape numel>size", "Input", "Out"},

    // Arithmetic and logic.
    {"add>elementwise_add subtract>elementwise_sub multiply>elementwise_mul divide>elementwise_div "
     "maximum>elementwise_max minimum>elementwise_min remainder>elementwise_mod floor_divide>elementwise_floordiv "
     "elementwise_pow equal not_equal less_than less_equal greater_than greater_equal logical_and logical_or "
     "logical_xor bitwise_and bitwise_or bitwise_xor bmm matmul_with_flatten>mul",
     "X Y", "Out"},
    {"matmul>matmul_v2", "X Y", "Out", "transpose_x>trans_x transpose_y>trans_y"},
    {"legacy_matmul>matmul", "X Y", "Out", "transpose_x>transpose_X transpose_y>transpose_Y"},
    {"einsum", "Operands", "Out"},
    {"add_n>sum abs sign floor ceil round sqrt rsqrt square reciprocal exp log log2 log10 log1p sin cos tan atan erf "
     "logical_not bitwise_not isnan>isnan_v2 isinf>isinf_v2 isfinite>isfinite_v2",
     "X", "Out"},
    {"pow", "X", "Out", "y>factor"},
    {"scale", "X @scale|ScaleTensor", "Out"},
    {"clip", "X @min|Min @max|Max", "Out"},
    {"where", "Condition X Y", "Out=1"},

    {"asin acos sinh cosh asinh acosh atanh expm1 trunc lgamma gammaln>lgamma digamma erfinv logit", "X", "Out"},
    {"polygamma i0 i0e i1 i1e", "x", "out"},
    {"heaviside>elementwise_heaviside fmax>elementwise_fmax fmin>elementwise_fmin copysign gammaincc "
     "bitwise_left_shift "
     "bitwise_right_shift equal_all",
     "X Y", "Out"},
    {"atan2", "X1 X2", "Out"},
    {"nextafter", "x y", "out"},
    {"lerp", "X Y Weight", "Out"},
    {"isclose allclose", "Input Other @rtol @atol", "Out"},

    // Complex numbers.
    {"as_complex as_real real imag angle conj fft_c2c fft_r2c fft_c2r", "X", "Out"},
    {"complex", "X Y", "Out"},

    // Linear algebra.
    {"dot kron dist solve triangular_solve cholesky_solve fill_diagonal_tensor", "X Y", "Out"},
    {"multi_dot matrix_power cholesky renorm matrix_rank diag>diag_v2", "X", "Out"},
    {"matrix_rank_tol>matrix_rank", "X TolTensor", "Out"},
    {"diagonal trace diag_embed det>determinant slogdet>slogdeterminant", "Input", "Out"},
    {"inverse", "Input", "Output"},
    {"mv", "X Vec", "Out"},
    {"cross", "X Y", "Out", "axis>dim"},
    {"addmm baddbmm>addmm", "Input X Y", "Out", "alpha>Alpha beta>Beta"},
    {"bilinear>bilinear_tensor_product", "X Y Weight Bias", "Out"},
    {"frobenius_norm", "X @dim[]", "Out", "axis>dim"},
    {"qr", "X", "Q R"},
    {"lu", "X", "Out Pivots Infos", "pivot>pivots"},
    {"lu_unpack", "X Pivots", "Pmat L U"},
    {"lstsq", "X Y @rcond", "Solution Residuals Rank SingularValues"},
    {"hsigmoid_loss>hierarchical_sigmoid", "X Label W Bias PathTable PathCode", "Out - -"},
    {"svd", "X", "U S VH"},
    {"svdvals>svd", "X", "S"},
    {"eigh eigvalsh", "X", "Eigenvalues Eigenvectors", "uplo>UPLO"},

    // Activations.
    {"hardshrink>hard_shrink tanh_shrink thresholded_relu celu stanh maxout", "X", "Out"},
    {"softshrink", "X", "Out", "threshold>lambda"},
    {"rrelu", "X", "Out -"},
    {"swiglu", "X Y", "Out"},
    {"relu relu6 sigmoid logsigmoid tanh silu swish gelu elu selu softplus softsign softmax log_softmax hardtanh>brelu "
     "hardsigmoid>hard_sigmoid hardswish>hard_swish",
     "X", "Out"},
    {"leaky_relu", "X", "Out", "negative_slope>alpha"},
    {"mish", "X", "Out", "lambda>threshold"},
    {"prelu", "X Alpha", "Out"},
    {"dropout", "X Seed @dropout_prob", "Out Mask", "p>dropout_prob mode>dropout_implementation"},

    // Reductions.
    {"sum>reduce_sum", "X @dim[]", "Out", "axis>dim keepdim>keep_dim out_dtype=result"},
    {"mean>reduce_mean max>reduce_max min>reduce_min amax>reduce_max amin>reduce_min prod>reduce_prod any>reduce_any "
     "all>reduce_all",
     "X @dim[]", "Out", "axis>dim keepdim>keep_dim"},
    {"mean_all>mean squared_l2_norm p_norm logsumexp clip_by_norm", "X", "Out"},
    {"norm", "X", "Out Norm"},
    {"argmax>arg_max argmin>arg_min cumsum", "X @axis", "Out"},
    {"topk>top_k_v2", "X @k", "Out Indices"},
    {"argsort", "X", "Out Indices"},
    {"unique", "X", "Out Indices Index Counts"},
    {"unique_consecutive", "X", "Out Index Counts"},
    {"cumprod logcumsumexp", "X", "Out"},
    {"cummax cummin", "x", "out indices"},
    {"kthvalue mode", "X", "Out Indices"},
    {"median nanmedian", "X", "Out MedianIndex"},
    {"searchsorted", "SortedSequence Values", "Out"},
    {"bincount", "X Weights @minlength", "Out"},
    {"histogram", "X Weight", "Out"},
    {"segment_pool", "X SegmentIds", "Out -"},
    {"send_u_recv>graph_send_recv", "X Src_index Dst_index @out_size[]", "Out -"},
    {"send_ue_recv>graph_send_ue_recv", "X Y Src_index Dst_index @out_size[]", "Out -"},
    {"send_uv>graph_send_uv", "x y src_index dst_index", "out"},

    // Layout and indexing.
    {"reshape>reshape2 legacy_reshape>reshape2 expand>expand_v2", "X @shape[]", "Out"},
    {"squeeze>squeeze2 unsqueeze>unsqueeze2", "X @axes[]", "Out"},
    {"flatten>flatten_contiguous_range unbind meshgrid broadcast_tensors flip", "X", "Out"},
    {"transpose>transpose2", "X", "Out", "perm>axis"},
    {"concat split_with_num>split", "X @axis", "Out"},
    {"split", "X @sections[] @axis", "Out"},
    {"stack unstack", "X", "Y"},
    {"slice", "Input @starts[] @ends[]", "Out"},
    {"strided_slice", "Input @starts[] @ends[] @strides[]", "Out"},
    {"set_value", "Input @starts[] @ends[] @steps[]", "Out", "dtype=result"},
    {"set_value_with_tensor>set_value", "Input ValueTensor @starts[] @ends[] @steps[]", "Out", "dtype=result"},
    {"expand_as>expand_as_v2", "X Y", "Out"},
    {"tile", "X @repeat_times[]", "Out"},
    {"roll", "X @shifts[]", "Out"},
    {"repeat_interleave", "X", "Out", "repeats>Repeats axis>dim"},
    {"repeat_interleave_with_tensor_index>repeat_interleave", "X RepeatsTensor", "Out", "axis>dim"},
    {"pad", "X @pad_value", "Out"},
    {"pad3d", "X @paddings[]", "Out", "pad_value>value"},
    {"tril>tril_triu", "X", "Out", "lower=1"},
    {"triu>tril_triu", "X", "Out", "lower=0"},
    {"one_hot>one_hot_v2", "X @depth", "Out"},
    {"gather", "X Index @axis", "Out"},
    {"gather_nd index_sample", "X Index", "Out"},
    {"index_select", "X Index", "Out", "axis>dim"},
    {"take_along_axis", "Input Index", "Result", "axis>Axis"},
    {"put_along_axis", "Input Index Value", "Result", "axis>Axis reduce>Reduce include_self>Include_self"},
    {"scatter", "X Ids Updates", "Out"},
    {"scatter_nd_add", "X Index Updates", "Out"},
    {"index_put", "x indices value", "out"},
    {"index_add", "X Index AddValue", "Out"},
    {"multiplex", "X Ids", "Out"},
    {"crop>crop_tensor", "X @shape[] @offsets[]", "Out"},
    {"frame overlap_add temporal_shift", "X", "Out"},
    {"masked_select", "X Mask", "Y"},
    {"nonzero>where_index", "Condition", "Out"},

    // Arrays.
    {"create_array", "", "Out"},
    {"array_write_>write_to_array", "- X I", "Out"},
    {"array_read>read_from_array", "X I", "Out"},
    {"slice_array>slice", "Input @starts[] @ends[]", "Out", "axes=0"},
    {"assert", "Cond -", "-"},
    {"array_length>lod_array_length", "X", "Out"},
    {"array_to_tensor>tensor_array_to_tensor", "X", "Out OutIndex"},

    // Images.
    {"conv2d depthwise_conv2d", "Input Filter", "Output"},
    {"conv2d_transpose depthwise_conv2d_transpose", "Input Filter @output_size[]", "Output"},
    {"deformable_conv", "Input Offset Filter Mask", "Output"},
    {"pool2d lp_pool2d", "X @ksize[]", "Out", "kernel_size>ksize"},
    {"fractional_max_pool2d fractional_max_pool3d", "X", "Out Mask", "kernel_size>ksize"},
    {"max_pool2d_with_index", "X", "Out Mask", "kernel_size>ksize"},
    {"batch_norm sync_batch_norm", "X Mean Variance Scale Bias", "Y MeanOut=1 VarianceOut=2 SavedMean SavedVariance",
     "data_format>data_layout"},
    {"layer_norm group_norm", "X Scale Bias", "Y Mean Variance", "data_format>data_layout"},
    {"instance_norm", "X Scale Bias", "Y SavedMean SavedVariance"},
    {"affine_channel", "X Scale Bias", "Out"},
    {"lrn", "X", "Out MidOut"},
    {"nearest_interp>nearest_interp_v2 linear_interp>linear_interp_v2 bilinear_interp>bilinear_interp_v2 "
     "bicubic_interp>bicubic_interp_v2",
     "X OutSize SizeTensor Scale", "Out", "data_format>data_layout"},
    {"affine_grid", "Theta @output_shape[]", "Output"},
    {"grid_sample>grid_sampler", "X Grid", "Output"},
    {"pixel_shuffle pixel_unshuffle channel_shuffle shuffle_channel", "X", "Out"},
    {"unfold fold", "X", "Y"},
    {"unpool", "X Indices @output_size[]", "Out", "padding>paddings"},

    // Volumes.
    {"conv3d conv3d_transpose", "Input Filter", "Output"},
    {"pool3d", "X", "Out", "kernel_size>ksize"},
    {"max_pool3d_with_index", "X", "Out Mask", "kernel_size>ksize"},
    {"unpool3d", "X Indices", "Out"},
    {"trilinear_interp>trilinear_interp_v2", "X OutSize SizeTensor Scale", "Out", "data_format>data_layout"},

    // Detection.
    {"prior_box", "Input Image", "Boxes Variances"},
    {"box_coder", "PriorBox PriorBoxVar TargetBox", "OutputBox"},
    {"yolo_box", "X ImgSize", "Boxes Scores"},
    {"multiclass_nms3", "BBoxes Scores RoisNum", "Out Index NmsRoisNum"},
    {"matrix_nms", "BBoxes Scores", "Out Index RoisNum"},
    {"nms", "Boxes", "KeepBoxesIdxs", "threshold>iou_threshold"},
    {"roi_align psroi_pool", "X ROIs RoisNum", "Out"},
    {"roi_pool", "X ROIs RoisNum", "Out -"},
    {"generate_proposals>generate_proposals_v2", "Scores BboxDeltas ImShape Anchors Variances",
     "RpnRois RpnRoiProbs RpnRoisNum", "pre_nms_top_n>pre_nms_topN post_nms_top_n>post_nms_topN"},
    {"distribute_fpn_proposals", "FpnRois RoisNum", "MultiFpnRois MultiLevelRoIsNum RestoreIndex"},

    // Sequences.
    {"embedding>lookup_table_v2", "Ids W", "Out", "sparse>is_sparse"},
    {"lookup_table", "W Ids", "Out"},
    {"rnn", "Input PreState WeightList SequenceLength -", "Out -=4 State Reserve"},
    {"lstm", "Input H0 C0 Weight Bias", "Hidden Cell BatchGate BatchCellPreAct"},
    {"gru", "Input H0 Weight Bias", "BatchGate BatchResetHiddenPrev - Hidden"},
    {"gru_unit", "Input HiddenPrev Weight Bias", "Gate ResetHiddenPrev Hidden"},
    {"sequence_mask", "X @maxlen", "Y", "out_dtype=result"},
    {"sequence_pool", "X", "Out MaxIndex"},
    {"sequence_softmax", "X", "Out"},
    {"sequence_conv", "X PaddingData Filter", "Out",
     "context_length>contextLength context_start>contextStart context_stride>contextStride "
     "padding_trainable>paddingTrainable"},
    {"sequence_expand lod_reset im2sequence", "X Y", "Out"},
    {"ctc_align", "Input InputLength", "Output OutputLength"},
    {"viterbi_decode", "Input Transition Length", "Scores Path"},
    {"gather_tree", "Ids Parents", "Out"},
    {"crf_decoding", "Emission Transition Label Length", "ViterbiPath"},

    // Quantization. The other operands and results serve training.
    {"quantize_linear dequantize_linear", "X Scale ZeroPoint - -", "Y - - -=1"},
    {"fake_quantize_abs_max fake_quantize_dequantize_abs_max fake_channel_wise_quantize_abs_max "
     "fake_channel_wise_quantize_dequantize_abs_max",
     "X", "Out OutScale"},
    {"fake_quantize_moving_average_abs_max fake_quantize_dequantize_moving_average_abs_max fake_quantize_range_abs_max",
     "X InScale - -", "Out -=1"},
    {"fake_dequantize_max_abs", "X Scale", "Out"},
    {"fake_channel_wise_dequantize_max_abs", "X Scales", "Out"},
    {"moving_average_abs_max_scale", "X - -", "Out"},

    // Losses and optimizers.
    {"cross_entropy_with_softmax>softmax_with_cross_entropy", "Logits Label", "Softmax Loss"},
    {"sigmoid_cross_entropy_with_logits", "X Label pos_weight", "Out"},
    {"log_loss", "Predicted Labels", "Loss"},
    {"kldiv_loss", "X Target", "Loss"},
    {"warpctc", "Logits Label LogitsLength LabelLength", "Loss WarpCTCGrad"},
    {"bce_loss", "X Label", "Out"},
    {"nll_loss", "X Label Weight", "Out Total_weight"},
    {"huber_loss", "X Y", "Out Residual"},
    {"label_smooth", "X PriorDist", "Out"},
    {"accuracy", "Out Indices Label", "Accuracy Correct Total"},
    {"sgd_>sgd", "Param LearningRate Grad MasterParam", "ParamOut=0"},
    {"momentum_>momentum", "Param Grad Velocity LearningRate MasterParam", "ParamOut=0 VelocityOut=2"},
    {"adagrad_>adagrad", "Param Grad Moment LearningRate MasterParam", "ParamOut=0 MomentOut=2"},
    {"rmsprop_>rmsprop", "Param MeanSquare Grad Moment LearningRate MeanGrad MasterParam",
     "ParamOut=0 MomentOut=3 MeanSquareOut=1 MeanGradOut=5"},
    {"adam_>adam adamw_>adamw",
     "Param Grad LearningRate Moment1 Moment2 Moment2Max Beta1Pow Beta2Pow MasterParam SkipUpdate @beta1|Beta1Tensor "
     "@beta2|Beta2Tensor @epsilon|EpsilonTensor",
     "ParamOut=0 Moment1Out=3 Moment2Out=4 Moment2MaxOut=5 Beta1PowOut=6 Beta2PowOut=7"},

    // Gradients of arithmetic and activations.
    {"add_grad>elementwise_add_grad subtract_grad>elementwise_sub_grad multiply_grad>elementwise_mul_grad "
     "maximum_grad>elementwise_max_grad minimum_grad>elementwise_min_grad elementwise_pow_grad bmm_grad "
     "matmul_with_flatten_grad>mul_grad",
     "X Y Out@GRAD", "X@GRAD Y@GRAD"},
    {"divide_grad>elementwise_div_grad", "X Y Out Out@GRAD", "X@GRAD Y@GRAD"},
    {"matmul_grad>matmul_v2_grad", "X Y Out@GRAD", "X@GRAD Y@GRAD", "transpose_x>trans_x transpose_y>trans_y"},
    {"legacy_matmul_grad>matmul_grad", "X Y Out@GRAD", "X@GRAD Y@GRAD",
     "transpose_x>transpose_X transpose_y>transpose_Y"},
    {"relu_grad relu6_grad sigmoid_grad tanh_grad exp_grad sqrt_grad rsqrt_grad reciprocal_grad selu_grad softmax_grad "
     "log_softmax_grad hardsigmoid_grad>hard_sigmoid_grad",
     "Out Out@GRAD", "X@GRAD"},
    {"square_grad abs_grad log_grad log2_grad log10_grad log1p_grad sin_grad cos_grad tan_grad atan_grad erf_grad "
     "logsigmoid_grad softplus_grad softsign_grad gelu_grad swish_grad hardswish_grad>hard_swish_grad "
     "mean_all_grad>mean_grad",
     "X Out@GRAD", "X@GRAD"},
    {"asin_grad acos_grad sinh_grad cosh_grad asinh_grad acosh_grad atanh_grad lgamma_grad gammaln_grad>lgamma_grad "
     "digamma_grad hardshrink_grad>hard_shrink_grad tanh_shrink_grad thresholded_relu_grad celu_grad stanh_grad",
     "X Out@GRAD", "X@GRAD"},
    {"softshrink_grad", "X Out@GRAD", "X@GRAD", "threshold>lambda"},
    {"expm1_grad", "Out Out@GRAD", "X@GRAD"},
    {"silu_grad elu_grad", "X Out Out@GRAD", "X@GRAD"},
    {"floor_grad ceil_grad round_grad", "Out@GRAD", "X@GRAD"},
    {"mish_grad", "X Out@GRAD", "X@GRAD", "lambda>threshold"},
    {"hardtanh_grad>brelu_grad", "X Out@GRAD", "X@GRAD"},
    {"where_grad", "Condition X Y Out@GRAD", "X@GRAD Y@GRAD"},
    {"pow_grad", "X Out@GRAD", "X@GRAD", "y>factor"},
    {"leaky_relu_grad", "X Out@GRAD", "X@GRAD", "negative_slope>alpha"},
    {"prelu_grad", "X Alpha Out@GRAD", "X@GRAD Alpha@GRAD"},
    {"clip_grad", "X Out@GRAD @min|Min @max|Max", "X@GRAD"},
    {"dropout_grad", "Mask Out@GRAD @dropout_prob", "X@GRAD", "p>dropout_prob mode>dropout_implementation"},
    {"sum_grad>reduce_sum_grad mean_grad>reduce_mean_grad", "X Out@GRAD @dim[]", "X@GRAD", "axis>dim keepdim>keep_dim"},
    {"max_grad>reduce_max_grad min_grad>reduce_min_grad", "X Out Out@GRAD @dim[]", "X@GRAD", "keepdim>keep_dim"},

    // Gradients of layout.
    {"reshape_grad>reshape2_grad legacy_reshape_grad>reshape2_grad flatten_grad>flatten_contiguous_range_grad "
     "squeeze_grad>squeeze2_grad unsqueeze_grad>unsqueeze2_grad",
     "X Out@GRAD -", "X@GRAD"},
    {"transpose_grad>transpose2_grad", "Out@GRAD", "X@GRAD", "perm>axis"},
    {"concat_grad", "X Out@GRAD @axis", "X@GRAD"},
    {"index_put_grad", "x indices value out@GRAD", "x@GRAD value@GRAD"},
    {"stack_grad", "- Y@GRAD", "X@GRAD"},
    {"slice_grad", "Input Out@GRAD @starts[] @ends[]", "Input@GRAD"},
    {"strided_slice_grad", "Input Out@GRAD @starts[] @ends[] @strides[]", "Input@GRAD"},
    {"expand_grad>expand_v2_grad", "X Out@GRAD @shape[]", "X@GRAD"},
    {"tile_grad", "X Out@GRAD @repeat_times[]", "X@GRAD"},
    {"pad_grad", "X Out@GRAD -", "X@GRAD"},
    {"gather_grad", "X Index Out@GRAD @axis", "X@GRAD"},
    {"index_select_grad", "X Index Out@GRAD", "X@GRAD", "axis>dim"},

    // Gradients of images.
    {"conv2d_grad depthwise_conv2d_grad", "Input Filter Output@GRAD", "Input@GRAD Filter@GRAD"},
    {"conv2d_transpose_grad depthwise_conv2d_transpose_grad", "Input Filter Output@GRAD @output_size[]",
     "Input@GRAD Filter@GRAD"},
    {"pool2d_grad", "X Out Out@GRAD @ksize[]", "X@GRAD"},
    {"max_pool2d_with_index_grad", "X Mask Out@GRAD", "X@GRAD", "kernel_size>ksize"},
    {"batch_norm_grad", "X Scale Bias Mean Variance SavedMean SavedVariance - Y@GRAD", "X@GRAD Scale@GRAD Bias@GRAD",
     "data_format>data_layout"},
    {"sync_batch_norm_grad", "X Scale Bias SavedMean SavedVariance - Y@GRAD", "X@GRAD Scale@GRAD Bias@GRAD",
     "data_format>data_layout"},
    {"layer_norm_grad", "X Scale Bias Mean Variance Y@GRAD", "X@GRAD Scale@GRAD Bias@GRAD"},
    {"group_norm_grad", "X Scale Bias Y Mean Variance Y@GRAD", "X@GRAD Scale@GRAD Bias@GRAD",
     "data_format>data_layout"},
    {"instance_norm_grad", "X Scale Bias SavedMean SavedVariance Y@GRAD", "X@GRAD Scale@GRAD Bias@GRAD"},
    {"nearest_interp_grad>nearest_interp_v2_grad linear_interp_grad>linear_interp_v2_grad "
     "bilinear_interp_grad>bilinear_interp_v2_grad bicubic_interp_grad>bicubic_interp_v2_grad",
     "X OutSize SizeTensor Scale Out@GRAD", "X@GRAD", "data_format>data_layout"},
    {"affine_grid_grad", "- Output@GRAD @output_shape[]", "Theta@GRAD"},
    {"grid_sample_grad>grid_sampler_grad", "X Grid Output@GRAD", "X@GRAD Grid@GRAD"},

    // Gradients of sequences and losses.
    {"embedding_grad>lookup_table_v2_grad", "Ids W Out@GRAD", "W@GRAD"},
    {"embedding_sparse_grad>lookup_table_v2_grad", "Ids W Out@GRAD", "W@GRAD", "is_sparse=1"},
    {"lookup_table_grad lookup_table_sparse_grad>lookup_table_grad", "W Ids Out@GRAD", "W@GRAD"},
    {"rnn_grad", "Input PreState WeightList SequenceLength Out - Reserve Out@GRAD State@GRAD",
     "Input@GRAD PreState@GRAD WeightList@GRAD"},
    {"lstm_grad", "Input H0 C0 Weight Bias Hidden Cell BatchGate BatchCellPreAct Hidden@GRAD",
     "Input@GRAD H0@GRAD C0@GRAD Weight@GRAD Bias@GRAD"},
    {"gru_grad", "Input H0 Weight Bias BatchGate BatchResetHiddenPrev - Hidden Hidden@GRAD",
     "Input@GRAD H0@GRAD Weight@GRAD Bias@GRAD"},
    {"gru_unit_grad", "Input HiddenPrev Weight Bias Gate ResetHiddenPrev Hidden@GRAD",
     "Input@GRAD HiddenPrev@GRAD Weight@GRAD Bias@GRAD"},
    {"sequence_pool_grad", "X MaxIndex Out@GRAD", "X@GRAD"},
    {"sequence_conv_grad", "X PaddingData Filter Out@GRAD", "X@GRAD PaddingData@GRAD Filter@GRAD",
     "context_length>contextLength context_start>contextStart context_stride>contextStride "
     "padding_trainable>paddingTrainable"},
    {"cross_entropy_with_softmax_grad>softmax_with_cross_entropy_grad", "Label Softmax Loss@GRAD", "Logits@GRAD"},
    {"sigmoid_cross_entropy_with_logits_grad", "X Label pos_weight Out@GRAD", "X@GRAD"},
    {"warpctc_grad", "Logits LogitsLength WarpCTCGrad Loss@GRAD", "Logits@GRAD"},
    {"bce_loss_grad", "X Label Out@GRAD", "X@GRAD"},
    {"nll_loss_grad", "X Label Weight Total_weight Out@GRAD", "X@GRAD"},
    {"huber_loss_grad", "Residual Out@GRAD", "X@GRAD Y@GRAD"},
    {"label_smooth_grad", "Out@GRAD", "X@GRAD"},
    {"log_loss_grad", "Predicted Labels Loss@GRAD", "Predicted@GRAD"},
};

}  // namespace

std::span<const Row> Rows() { return kRows; }

}  // namespace scull::core::pir
