"""The passes that `sparsa opt` runs by their MLIR names."""

import difflib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import partial

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute, Operation

from sparsa.backend.target import Target
from sparsa.compiler import debug
from sparsa.compiler.lowering.boundary import PLAIN, Convention
from sparsa.compiler.pipeline import lower
from sparsa.configuration import DEFAULTS, Options
from sparsa.errors import ArgumentError
from sparsa.ir.attributes import attribute
from sparsa.mlir.lowering.specifiers import WithSpecifier
from sparsa.mlir.opt_passes.hoisting import hoist_invariants
from sparsa.mlir.opt_passes.inlining import inline_calls, remove_unused_symbols
from sparsa.mlir.passes import bufferization, post_sparsification, simplify
from sparsa.mlir.passes.buffer_rewrite import sparse_buffer_rewrite
from sparsa.mlir.passes.fuse_elementwise import fuse_elementwise
from sparsa.mlir.passes.generalize import elementwise_to_linalg, generalize
from sparsa.mlir.passes.lower_affine import lower_affine
from sparsa.mlir.passes.lower_iteration import lower_foreach, lower_iteration
from sparsa.mlir.passes.pre_sparsification import pre_sparsification_rewrite
from sparsa.mlir.passes.reinterpret_map import reinterpret_map
from sparsa.mlir.passes.sparse_assembler import add_assemblers
from sparsa.mlir.passes.sparsification import sparsify
from sparsa.mlir.passes.structs import storage_specifier_to_llvm
from sparsa.mlir.pipeline import prepare

_FLAG_OFF, _FLAG_ON = ("false", "true"), ("true", "false")
_ANY_VALUE = ("",)
_TRUTHS = {"": "true", "1": "true", "0": "false"}
_EMIT_STRATEGY = {"sparse-emit-strategy": ("functional", "sparse-iterator", "debug-interface")}
_LAYOUTS = ("identity-layout-map", "infer-layout-map", "fully-dynamic-layout-map")
_COPY_INSERTION: Mapping[str, tuple[str, ...]] = dict.fromkeys(
    ("bufferize-function-boundaries", "allow-return-allocs-from-loops", "must-infer-memory-space"), _FLAG_OFF
)
_OLD_COPY_INSERTION = ("allow-return-allocs", "test-bufferization-analysis-only")
_ONE_SHOT = {
    **_COPY_INSERTION,
    **dict.fromkeys(("test-analysis-only", "copy-before-write", "allow-unknown-ops", "allow-return-allocs"), _FLAG_OFF),
    **dict.fromkeys(("function-boundary-type-conversion", "unknown-type-conversion"), _LAYOUTS),
    **dict.fromkeys(("analysis-heuristic", "analysis-fuzzer-seed", "buffer-alignment"), _ANY_VALUE),
    "check-parallel-regions": _FLAG_ON,
}
_INLINE = {"default-pipeline": ("canonicalize", ""), "inlining-threshold": _ANY_VALUE, "max-iterations": _ANY_VALUE}
_CANONICALIZE = {
    **dict.fromkeys(("max-iterations", "max-num-rewrites", "region-simplify"), _ANY_VALUE),
    **dict.fromkeys(("top-down", "test-convergence"), _FLAG_OFF),
}


@dataclass(frozen=True)
class PassCall:
    """One pass with its options. `settings` are those that only this pass has."""

    name: str
    options: Options
    settings: Mapping[str, str]
    entry: str | None = None
    has_small_files: bool = False
    """These two say how the program would be run; see `prepare`."""

    def run(self, module: ModuleOp, target: Target) -> None:
        """Changes `module` in place."""
        with debug.timed(f"--{self.name}"):
            PASSES[self.name].run(module, self, target)
        debug.inspect(module, f"after --{self.name}")


@dataclass(frozen=True)
class Pass:
    """A pass of `sparsa opt`. `settings` has the choices of each option of its own, with the default first."""

    summary: str
    run: Callable[[ModuleOp, PassCall, Target], None]
    settings: Mapping[str, tuple[str, ...]] = field(default_factory=dict)


def _plain(summary: str, run: Callable[[ModuleOp], None], ignored: Mapping[str, tuple[str, ...]] = {}) -> Pass:
    return Pass(summary, lambda module, call, target: run(module), ignored)


def _configured(summary: str, run: Callable[[ModuleOp, Options], None]) -> Pass:
    return Pass(summary, lambda module, call, target: run(module, call.options))


def _sparsifier(module: ModuleOp, call: PassCall, target: Target, convention: Convention = PLAIN) -> None:
    prepare(module, call.options, call.entry, call.has_small_files)
    if call.options.test_bufferization_analysis_only:
        bufferization.annotate(module, replace(call.options, bufferize_function_boundaries=True))
    else:
        lower(module, call.options, target, convention)


def _conversion(module: ModuleOp, call: PassCall, target: Target) -> None:
    _sparsifier(module, replace(call, options=replace(call.options, enable_runtime_library=True)), target)


def _sparsification(module: ModuleOp, call: PassCall, target: Target) -> None:
    sparsify(module, call.options, target)


def _copy_insertion(module: ModuleOp, options: Options) -> None:
    if options.test_bufferization_analysis_only:
        bufferization.annotate(module, options)
    else:
        bufferization.insert_copies(module, options)


def _analysis_options(call: PassCall) -> Options:
    """Today's MLIR lets any function return what it allocates."""
    are_bufferized = call.settings["bufferize-function-boundaries"] == "true"
    return replace(call.options, allow_return_allocs=True, bufferize_function_boundaries=are_bufferized)


def _test_copy_insertion(module: ModuleOp, call: PassCall, target: Target) -> None:
    bufferization.insert_copies(module, _analysis_options(call))
    for op in module.walk():
        op.attributes.pop("bufferization.escape", None)


def _one_shot_bufferize(module: ModuleOp, call: PassCall, target: Target) -> None:
    if call.settings["test-analysis-only"] == "true":
        bufferization.annotate(module, _analysis_options(call))
    elif any(type.name.endswith("tensor") for op in module.walk() for type in _types_in(op)):
        _sparsifier(module, call, target)


def _types_in(op: Operation) -> Sequence[Attribute]:
    signature = attribute(op, "function_type") if op.name == "func.func" else None
    return (*signature.inputs, *signature.outputs) if signature else op.result_types


def _inline(module: ModuleOp, call: PassCall, target: Target) -> None:
    threshold = call.settings["inlining-threshold"]
    if threshold not in ("", "-1") and not threshold.isdecimal():
        raise ArgumentError(f"the option 'inlining-threshold' cannot be {threshold!r}; it is a percentage")
    inline_calls(module, int(threshold) if threshold.isdecimal() else None)
    if call.settings["default-pipeline"]:
        simplify.canonicalize(module)


def _reinterpret_map(module: ModuleOp, call: PassCall, target: Target) -> None:
    if call.settings["scope"] != "except-generic":
        reinterpret_map(module)


def _to_foreach(module: ModuleOp, call: PassCall, target: Target) -> None:
    post_sparsification.lower_to_foreach(module, converts=call.settings["enable-convert"] == "true")


def _post_sparsification(module: ModuleOp, call: PassCall, target: Target) -> None:
    if call.settings["enable-convert"] == "true":
        post_sparsification.stage_sparse_ops(module, call.options)
    _to_foreach(module, call, target)
    if call.settings["enable-foreach"] == "true":
        lower_foreach(module)


PASSES = {
    "sparsifier": Pass("The whole pipeline, down to loops over buffers.", _sparsifier),
    "sparsification-and-bufferization": Pass(
        "The same.", _sparsifier, {**_EMIT_STRATEGY, "enable-gpu-libgen": _FLAG_OFF}
    ),
    "linalg-generalize-named-ops": _plain("Named linalg ops become linalg.generic.", generalize),
    "convert-elementwise-to-linalg": _plain("Arithmetic on tensors becomes linalg.generic.", elementwise_to_linalg),
    "linalg-fuse-elementwise-ops": _plain("Fuses an elementwise kernel into its one user.", fuse_elementwise),
    "pre-sparsification-rewrite": _plain(
        "Moves sampling into sums and conversions into kernels.", pre_sparsification_rewrite
    ),
    "empty-tensor-to-alloc-tensor": _plain("tensor.empty becomes alloc_tensor.", bufferization.empty_to_alloc),
    "tensor-copy-insertion": _configured("Copies what a write would clobber, and marks escapes.", _copy_insertion),
    "test-tensor-copy-insertion": Pass("The same, without marks.", _test_copy_insertion, _COPY_INSERTION),
    "one-shot-bufferize": Pass("Lowers the tensors that are left to buffers.", _one_shot_bufferize, _ONE_SHOT),
    "sparse-reinterpret-map": Pass(
        "Kernels see level coordinates only.",
        _reinterpret_map,
        {"scope": ("all", "only-generic", "except-generic"), "loop-ordering-strategy": ("default", "dense-outer")},
    ),
    "sparsification": Pass("Sparse kernels become loops over tensors.", _sparsification, _EMIT_STRATEGY),
    "sparse-vectorization": Pass("Vectorizes the loops that sparsification emits.", _sparsification),
    "sparse-space-collapse": _plain("Changes nothing: nested iterations lower as they are.", lambda module: None),
    "lower-sparse-iteration-to-scf": _plain("iterate and coiterate become loops.", lower_iteration),
    "stage-sparse-ops": _configured("Reordering conversions go through COO.", post_sparsification.stage_sparse_ops),
    "lower-sparse-ops-to-foreach": Pass("Conversions become insertions.", _to_foreach, {"enable-convert": _FLAG_ON}),
    "lower-sparse-foreach-to-scf": _plain("foreach becomes loops.", lower_foreach),
    "post-sparsification-rewrite": Pass(
        "The three passes above.", _post_sparsification, {"enable-convert": _FLAG_ON, "enable-foreach": _FLAG_ON}
    ),
    "sparse-tensor-conversion": Pass("Sparse tensors become pointers and calls.", _conversion),
    "sparse-tensor-codegen": Pass(
        "Sparse tensors become buffers and a specifier.", partial(_sparsifier, convention=WithSpecifier())
    ),
    "sparse-buffer-rewrite": _configured("push_back and sort become loops and calls.", sparse_buffer_rewrite),
    "sparse-storage-specifier-to-llvm": _plain("Specifiers become structs.", storage_specifier_to_llvm),
    "sparse-assembler": Pass(
        "Public functions take and give plain arrays.",
        lambda module, call, target: add_assemblers(module, call.settings["direct-out"] == "true"),
        {"direct-out": _FLAG_OFF},
    ),
    "lower-affine": _plain("The affine and index dialects become arith and scf.", lower_affine),
    "inline": Pass("Calls become the bodies of their functions.", _inline, _INLINE),
    "symbol-dce": _plain("Removes unused private functions and globals.", remove_unused_symbols),
    "loop-invariant-code-motion": _plain("Moves what a loop does not change before it.", hoist_invariants),
    "canonicalize": _plain("Folds constants and removes unused ops.", simplify.canonicalize, _CANONICALIZE),
    "cse": _plain("Removes repeated ops.", simplify.eliminate_common),
}
_OLD_NAMES = {
    "sparse-compiler": "sparsifier",
    "sparse-tensor-rewrite": "post-sparsification-rewrite",
    "linalg-init-tensor-to-alloc-tensor": "empty-tensor-to-alloc-tensor",
}


def pass_named(spelled: str) -> str:
    """Today's name of a pass."""
    name = _OLD_NAMES.get(spelled, spelled)
    if name == "sparse-gpu-codegen":
        raise ArgumentError("--sparse-gpu-codegen is not supported: Sparsa generates code for CPUs only")
    if name not in PASSES:
        hint = "".join(f"did you mean --{x}? " for x in difflib.get_close_matches(name, PASSES, 1, 0.8))
        raise ArgumentError(f"unknown pass or flag --{spelled}; {hint}the passes are: {', '.join(PASSES)}")
    return name


def _call(name: str, given: Mapping[str, str]) -> PassCall:
    if name == "test-tensor-copy-insertion" and not given.keys().isdisjoint(_OLD_COPY_INSERTION):
        name = "tensor-copy-insertion"  # In 2023, both names meant that pass.
    choices, settings = PASSES[name].settings, {}
    for key, valid in choices.items():
        value = given.get(key, valid[0])
        settings[key] = _TRUTHS.get(value, value.lower()) if "true" in valid else value
        if valid != _ANY_VALUE and settings[key] not in valid:
            raise ArgumentError(f"the option {key!r} cannot be {value!r}; the valid values are: {', '.join(valid)}")
    shared = {key: value for key, value in given.items() if key not in choices}
    try:
        return PassCall(name, DEFAULTS.updated(shared, None if name == "sparsifier" else name), settings)
    except ArgumentError as error:
        own = "".join(f", {key}" for key in choices) if str(error).startswith("unknown") else ""
        raise ArgumentError(f"--{name}: {error}{own}".replace(": none, ", ": ")) from None


def combined(calls: Sequence[PassCall]) -> Options:
    """The options that any of the calls set; later ones win."""
    values = ((x.name, getattr(call.options, x.name), x.default) for call in calls for x in fields(Options))
    return replace(DEFAULTS, **{name: value for name, value, default in values if value != default})


def calls_for(requests: Sequence[tuple[str, Mapping[str, str]]]) -> list[PassCall]:
    """Takes each pass's name and options. Loops are vectorized as they are emitted, so that is where those go."""
    calls = [_call(pass_named(name), given) for name, given in requests]
    for number, call in enumerate(calls):
        if call.name == "sparsification":
            later = [x for x in calls[number:] if x is call or x.name == "sparse-vectorization"]
            calls[number] = replace(call, options=combined(later))
    return calls
