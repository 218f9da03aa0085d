"""The linalg dialect. `ir.structured` says what the named ops mean."""

from sparsa.ir.definition import Effect, define

ELEMENTWISE = """
    copy exp log abs ceil floor negf reciprocal round sqrt rsqrt square tanh erf
    add sub mul div div_unsigned max min powf select
""".split()
CONTRACTIONS = {
    "dot": "k k ->",
    "matvec": "mk k -> m",
    "vecmat": "k kn -> n",
    "matmul": "mk kn -> mn",
    "quantized_matmul": "mk kn -> mn",
    "batch_matvec": "bmk bk -> bm",
    "batch_vecmat": "bk bkn -> bn",
    "batch_matmul": "bmk bkn -> bmn",
    "quantized_batch_matmul": "bmk bkn -> bmn",
    "batch_reduce_matmul": "bmk bkn -> mn",
    "mmt4d": "mkac nkbc -> mnab",
    "batch_mmt4d": "zmkac znkbc -> zmnab",
}
WINDOWED = """
    conv_1d conv_2d conv_3d conv_1d_nwc_wcf conv_1d_ncw_fcw conv_2d_nhwc_hwcf conv_2d_nhwc_fhwc conv_2d_nchw_fchw
    conv_2d_nhwc_hwcf_q conv_2d_nhwc_fhwc_q conv_2d_nchw_fchw_q conv_2d_ngchw_fgchw conv_2d_ngchw_gfchw
    conv_2d_ngchw_gfchw_q conv_2d_nhwgc_gfhwc conv_2d_nhwgc_gfhwc_q conv_3d_ndhwc_dhwcf conv_3d_ndhwc_dhwcf_q
    conv_3d_ncdhw_fcdhw depthwise_conv_1d_nwc_wc depthwise_conv_1d_ncw_cw depthwise_conv_1d_nwc_wcm
    depthwise_conv_2d_nhwc_hwc depthwise_conv_2d_nchw_chw depthwise_conv_2d_nhwc_hwc_q depthwise_conv_2d_nhwc_hwcm
    depthwise_conv_2d_nhwc_hwcm_q depthwise_conv_3d_ndhwc_dhwc depthwise_conv_3d_ncdhw_cdhw
    depthwise_conv_3d_ndhwc_dhwcm pooling_nhwc_sum pooling_nchw_sum pooling_nhwc_max pooling_nhwc_max_unsigned
    pooling_nchw_max pooling_nhwc_min pooling_nhwc_min_unsigned pooling_nwc_sum pooling_ncw_sum pooling_nwc_max
    pooling_nwc_max_unsigned pooling_ncw_max pooling_nwc_min pooling_nwc_min_unsigned pooling_ndhwc_sum
    pooling_ndhwc_max pooling_ndhwc_min
""".split()
REMAPPABLE = ("matmul", "batch_matmul", "batch_reduce_matmul", "contract")
"""These take their indexing maps from a property, if they have it."""

_CAST = "#cast?:linalg.type_fn"
_PROPERTIES = {
    **dict.fromkeys([*ELEMENTWISE, *CONTRACTIONS, "fill"], ""),
    **dict.fromkeys(WINDOWED, "#strides?:typed #dilations?:typed"),
    **dict.fromkeys(REMAPPABLE, f"#indexing_maps?:maps {_CAST}"),
    "copy": _CAST,
    "elementwise": "#kind:linalg.elementwise_kind #indexing_maps?:maps",
}
NAMED = tuple(f"linalg.{name}" for name in _PROPERTIES)
"""The ops that share one syntax, and whose region follows from their name."""

_NESTS, _RESULTS = Effect.OF_REGIONS, "-> results*:tensor {region}"

OPS = [
    *define(
        "linalg.generic",
        f"""inputs*!reads outputs*:shaped #indexing_maps:maps #iterator_types:iterators
        #doc?:string #library_call?:string {_RESULTS}""",
        None,
        _NESTS,
    ),
    *define("linalg.yield", "values*", "{{ $values attr : type($values) || attr }}", Effect.TERMINATES),
    *define("linalg.index", "#dim:i64 -> result=index", "$dim attr : type($result)"),
    *define(
        "linalg.softmax",
        "input:shaped!reads output:shaped!overwrites #dimension:i64 -> result?=output",
        """attr dimension ( $dimension ) ins ( $input : type($input) ) outs ( $output : type($output) )
        {{ -> type($result) }}""",
        _NESTS,
    ),
    *define("linalg.map", f"inputs*:shaped outputs:shaped {_RESULTS}", None, _NESTS),
    *define("linalg.reduce", f"operands*:shaped #dimensions:list {_RESULTS}", None, _NESTS),
    *define("linalg.transpose", f"inputs:shaped outputs:shaped #permutation:list {_RESULTS}", None, _NESTS),
    *define("linalg.broadcast", f"inputs:shaped outputs:shaped #dimensions:list {_RESULTS}", None, _NESTS),
    *(
        definition
        for name, properties in _PROPERTIES.items()
        for definition in define(f"linalg.{name}", f"inputs* outputs*:shaped {properties} {_RESULTS}", None, _NESTS)
    ),
]
