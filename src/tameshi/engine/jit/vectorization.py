"""How built-in functions are compiled: inlined into one kernel, with every lane loop vectorised.

This module extends Numba's compiler, for three reasons:

- Without hints, LLVM unrolls short loops into scalar code, or follows a cost model that a small
  edit to a formula can tip. Either makes a policy several times slower.
- Numba generates each function's machine code before inlining it. That takes time, and leaves
  branches that prevent vectorisation. So only the kernel is finalised.
- A kernel has about fifty functions, and each would go through a dozen passes that none needs.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

from numba import types
from numba.core import (
    analysis,
    cgutils,
    codegen,
    compiler,
    ir,
    lowering,
    typed_passes,
    untyped_passes,
)
from numba.core.compiler_machinery import FunctionPass, PassManager, register_pass
from numba.core.ir_utils import build_definitions, find_const, guard
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from tameshi.engine.jit.lanes import LANE_RANGE, get_lane_count

HAS_MASKS = "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2]
"""Whether the processor has masked vector instructions (AVX-512)."""


_DEFAULT_VECTOR_WIDTH = 16 if HAS_MASKS else 8


def set_vector_width[Function: Callable[..., Any]](width: int) -> Callable[[Function], Function]:
    """Set how many lanes a function's loops process at once; with 0, LLVM chooses.

    A greater width hides the latency of a long dependency chain, but spills registers.
    """

    def decorate(function: Function) -> Function:
        vars(function)["vector_width"] = width
        return function

    return decorate


def get_vector_width(function: Any) -> int:
    return int(getattr(function, "vector_width", _DEFAULT_VECTOR_WIDTH))


def compile_inline(function: Any) -> Any:
    """Return the function in a form that only compiled code can call. It cannot allocate."""

    @cache
    def compile_for(arguments: tuple[types.Type, ...]) -> Any:
        flags = compiler.Flags()
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        flags.forceinline, flags.error_model, flags.fastmath = True, "numpy", {"contract"}
        typing, target = cpu_target.typing_context, cpu_target.target_context
        library = _UnfinalizedLibrary(target.codegen(), function.__qualname__)
        library.has_lane_loops = "lanes" in function.__code__.co_names
        return compiler.compile_extra(
            typing, target, function, arguments, None, flags, {}, library, VectorizingCompiler
        )

    @intrinsic
    def call(_typing: Any, *arguments: Any) -> Any:
        compiled = compile_for(tuple(map(types.unliteral, arguments)))
        signature = compiled.signature

        def generate_code(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
            context.add_linking_libs([compiled.library])
            unpacked = cgutils.unpack_tuple(builder, values[0])
            return context.call_internal(builder, compiled.fndesc, signature, unpacked)

        return signature.return_type(types.StarArgTuple.from_types(signature.args)), generate_code

    return call


class _UnfinalizedLibrary(codegen.JITCodeLibrary):
    has_lane_loops: bool

    def _optimize_final_module(self) -> None:
        if self.has_lane_loops:  # vectorise now, so that the kernel's own pass can simplify it
            super()._optimize_final_module()

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _Lowering(lowering.Lower):
    def pre_lower(self) -> None:
        super().pre_lower()
        calls = [call for call in self.fndesc.calltypes.values() if call and call.args]
        blocks = [call.args[0] for call in calls if call.return_type == LANE_RANGE]
        self.widths = [get_lane_count(block) for block in blocks if isinstance(block, types.Record)]
        graph = analysis.compute_cfg_from_blocks(self.blocks)
        self.loop_ends = {
            id(self.blocks[label]): self._create_hints(loop.header)
            for loop in graph.loops().values()
            if self.widths and self._is_over_lanes(loop)
            for label, _ in graph.predecessors(loop.header)
            if label in loop.body
        }

    def post_block(self, block: Any) -> None:
        super().post_block(block)
        if id(block) in self.loop_ends:
            self.builder.block.terminator.set_metadata("llvm.loop", self.loop_ends[id(block)])

    def _is_over_lanes(self, loop: Any) -> bool:
        steps = [step for label in loop.body for step in self.blocks[label].find_exprs("iternext")]
        return [self.typeof(step.value.name) for step in steps] == [LANE_RANGE.iterator_type]

    def _create_hints(self, header: int) -> Any:
        """LLVM requires one node for each loop, whose first entry is the node itself."""
        add_metadata = self.module.add_metadata
        followup = add_metadata(
            ["llvm.loop.vectorize.followup_all", add_metadata(["llvm.loop.isvectorized"])]
        )
        vector = min(get_vector_width(self.func_ir.func_id.func), *self.widths)
        width = add_metadata(["llvm.loop.vectorize.width", cgutils.int32_t(vector)])
        no_unroll = add_metadata(["llvm.loop.unroll.disable"])
        hints = add_metadata([f"loop {header}", no_unroll, followup, *[width] * (vector > 0)])
        hints.operands = (hints, *hints.operands[1:])
        return hints


@register_pass(mutates_CFG=True, analysis_only=False)
class _LoweringPass(typed_passes.NativeLowering):
    _name = "tameshi_lowering"
    lowering_class = _Lowering


@register_pass(mutates_CFG=True, analysis_only=False)
class _FoldClassConstants(FunctionPass):
    """Make `Policy.trait` a constant, so that the branch not taken is never compiled."""

    _name = "tameshi_class_constants"

    def __init__(self) -> None:  # abstract in Numba
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        code = state.func_ir
        for block in code.blocks.values():
            for step in block.find_insts(ir.Assign):
                if getattr(step.value, "op", "") == "getattr":
                    owner = guard(find_const, code, step.value.value)
                    if isinstance(trait := getattr(owner, step.value.attr, None), bool):
                        step.value = ir.Const(trait, step.loc)
        code._definitions = build_definitions(code.blocks)
        return True


_PASSES = (  # Numba's own, without those for closures, array expressions and the like
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.IRProcessing,
    _FoldClassConstants,
    untyped_passes.RewriteSemanticConstants,
    untyped_passes.DeadBranchPrune,
    untyped_passes.GenericRewrites,
    untyped_passes.ReconstructSSA,
    typed_passes.NopythonTypeInference,
    typed_passes.PreLowerStripPhis,
    typed_passes.IRLegalization,
    typed_passes.AnnotateTypes,
    _LoweringPass,
    typed_passes.NoPythonBackend,
)


class VectorizingCompiler(compiler.CompilerBase):
    def define_pipelines(self) -> list[Any]:
        pipeline = PassManager("nopython")
        for step in _PASSES:
            pipeline.add_pass(step)
        pipeline.finalize()
        return [pipeline]
