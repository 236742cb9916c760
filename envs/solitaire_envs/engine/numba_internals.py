"""A quicker way through numba, by its private parts. pyproject.toml bounds its version for this.

numba optimizes and assembles each function that it meets, and again inside every caller. Here a
kernel that another calls is only translated, once, and its entry point is optimized as a whole.
"""

import contextlib
import functools
import gc
from collections.abc import Callable, Iterator
from typing import Any

import numba
from numba import types
from numba.core import codegen, compiler, compiler_machinery, ir, typed_passes, untyped_passes
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.extending import lower_builtin, type_callable

from solitaire_envs.engine.caching import KernelCache
from solitaire_envs.errors import InputError

Function = Callable[..., Any]

# These serve closures and array expressions, and a kernel has neither.
_NEEDLESS_PASSES = (untyped_passes.InlineClosureLikes, typed_passes.NopythonRewrites)


def entry_point(function: Function, cache: KernelCache) -> Any:
    """What Python calls."""
    if numba.config.DISABLE_JIT:
        raise InputError("solitaire-rl needs numba's compiler: unset NUMBA_DISABLE_JIT")
    options = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
    dispatcher = numba.njit(function, pipeline_class=_Pipeline, **options)
    dispatcher._cache = cache
    load_or_compile = dispatcher.compile

    def guarded(signature: Any) -> Any:
        with global_compiler_lock, cache.alone(signature), _without_collecting():
            return load_or_compile(signature)

    dispatcher.compile = guarded
    return dispatcher


@contextlib.contextmanager
def _without_collecting() -> Iterator[None]:
    """The compiler makes a great many objects that live on, so looking for garbage is a waste."""
    with contextlib.ExitStack() as afterwards:
        if gc.isenabled():
            afterwards.callback(gc.enable)
            gc.disable()
        yield


def without_type_checks(dispatcher: Any, *examples: object) -> Function:
    """An entry point's code for arguments like these. It must never be given any others."""
    signature = tuple(map(numba.typeof, examples))
    dispatcher.compile(signature)
    return dispatcher.overloads[signature].entry_point  # type: ignore[no-any-return]


def callable_in_kernels(name: Function, choose: Callable[..., Function]) -> None:
    """Where a kernel calls `name`, compile the function that `choose` gives for the types."""

    @functools.wraps(name)  # numba reads the parameters from it.
    def typer(*given: Any) -> Any:
        arguments = tuple(map(_widened, given))
        return _translate(choose(*arguments), arguments).signature

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        callee = _translate(choose(*signature.args), signature.args)
        context.add_linking_libs([callee.library])
        return context.call_internal(builder, callee.fndesc, callee.signature, values)

    type_callable(name)(lambda _: typer)
    lower_builtin(name, types.VarArg(types.Any))(lower)


def _widened(given: Any) -> Any:
    """Every signed integer is passed as an int64, so that one translation serves all callers."""
    plain = types.unliteral(given)
    return types.int64 if isinstance(plain, types.Integer) and plain != types.uint64 else plain


@functools.cache
def _translate(function: Function, arguments: tuple[Any, ...]) -> Any:
    flags = _Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    flags.forceinline = True
    flags.error_model = "numpy"
    contexts = cpu_target.typing_context, cpu_target.target_context
    library = _Fragment(cpu_target.target_context.codegen(), function.__name__)
    return compiler.compile_extra(
        *contexts, function, arguments, None, flags, {}, library, _Pipeline
    )


class _Flags(compiler.Flags):  # type: ignore[misc]
    """Quick to compare, which numba does for each overload that it tries on each operator."""

    def __hash__(self) -> int:
        return hash(type(self))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Flags) and self._values == other._values


class _Fragment(codegen.JITCodeLibrary):  # type: ignore[misc]
    """Code that is only ever linked into an entry point."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


@compiler_machinery.register_pass(mutates_CFG=False, analysis_only=False)
class _UnsignedIndices(compiler_machinery.FunctionPass):  # type: ignore[misc]
    """Treat each computed index as unsigned, which spares the test for one that counts back."""

    _name = "unsigned_indices"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        for node, signature in list(state.calltypes.items()):
            is_index = isinstance(node, ir.SetItem) or getattr(node, "op", "") == "getitem"
            if is_index and isinstance(signature.args[0], types.Array):
                array, index, *value = signature.args
                del state.calltypes[node]
                state.calltypes[node] = signature.replace(args=(array, _unsigned(index), *value))
        return True


def _unsigned(index: Any) -> Any:
    if isinstance(index, types.BaseTuple):
        return types.Tuple([_unsigned(part) for part in index])
    return types.uintp if isinstance(index, types.Integer) else index


class _Pipeline(compiler.CompilerBase):  # type: ignore[misc]
    def define_pipelines(self) -> list[Any]:
        passes = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.passes = [it for it in passes.passes if it[0] not in _NEEDLESS_PASSES]
        passes.add_pass_after(_UnsignedIndices, typed_passes.NoPythonSupportedFeatureValidation)
        passes.finalize()
        return [passes]
