"""Numba's compiler, without the work that it wastes on functions that only kernels call.

Numba optimises each function together with all that it calls, and emits machine code for it. A deep
helper would go through that once for each level above it. Here it does so only within the kernel.
None of what this module overrides is public in Numba.
"""

from types import SimpleNamespace
from typing import Any

from llvmlite import binding as llvm
from numba.core import codegen, compiler, registry, types
from numba.core.datamodel import models
from numba.core.datamodel.registry import default_manager


class _Library(codegen.JITCodeLibrary):
    _codegen: Any
    _final_module: Any

    def _optimize_functions(self, module: Any) -> None:
        """Numba would also build these passes for each function that is merely declared."""
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not function.is_declaration:
                passes, builder = self._codegen._function_pass_manager()
                passes.run(function, builder)


class _Kernel(_Library):
    def _optimize_final_module(self) -> None:
        """A second round unrolls the loops that the first has vectorised."""
        super()._optimize_final_module()
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _RolledKernel(_Library):
    def _optimize_final_module(self) -> None:
        options = llvm.create_pipeline_tuning_options(speed_level=3)
        options.loop_vectorization, options.loop_unrolling = True, False
        builder = llvm.create_pass_builder(self._codegen._tm, options)
        builder.getModulePassManager().run(self._final_module, builder)


class _Part(_Library):
    """A function's LLVM code, which waits to be linked into a kernel."""

    _linking_libraries: list[Any]
    _shared_module: Any

    @property
    def codegen(self) -> Any:
        """There is no machine code in which to set the Python environment."""
        return SimpleNamespace(set_env=lambda name, environment: None)

    def finalize(self) -> None:
        self._finalized = True

    def _get_module_for_linking(self) -> Any:
        """This function and all that it calls."""
        if self._shared_module is None:
            module = self._final_module.clone()
            # Numba's own functions are linked only where they are called, so they come last.
            for library in sorted(self._callees({}), key=lambda one: not isinstance(one, _Part)):
                is_part = isinstance(library, _Part)
                code = library._final_module if is_part else library._get_module_for_linking()
                module.link_in(code, preserve=True)
            for function in module.functions:
                if not function.is_declaration and function.linkage.name == "external":
                    function.linkage = "linkonce_odr"  # It is dropped once it has been inlined.
            self._shared_module = module
        return self._shared_module

    def _callees(self, found: dict[Any, None]) -> dict[Any, None]:
        for library in self._linking_libraries:
            if library not in found:
                found[library] = None
                if isinstance(library, _Part):
                    library._callees(found)
        return found


class KernelCompiler(compiler.Compiler):
    _library: type[_Library] = _Kernel

    def define_pipelines(self) -> Any:
        state = self.state
        state.library = self._library(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        return super().define_pipelines()


class RolledCompiler(KernelCompiler):
    _library = _RolledKernel


class PartCompiler(KernelCompiler):
    _library = _Part


class PartDispatcher(registry.CPUDispatcher):
    def get_call_template(self, args: Any, kws: Any) -> Any:
        """Numba would compile a function again for each constant that it is called with."""
        return super().get_call_template([types.unliteral(kind) for kind in args], kws)


class _WholeTuple(models.TupleModel):
    """A named tuple that is passed as one value. Numba would pass seven for each of its arrays."""

    def get_argument_type(self) -> Any:
        return self.get_value_type()

    def as_argument(self, builder: Any, value: Any) -> Any:
        return value

    def from_argument(self, builder: Any, value: Any) -> Any:
        return value


def _model_of(manager: Any, kind: Any) -> Any:
    """Other packages' tuples keep Numba's convention, on which their cached code relies."""
    is_ours = kind.instance_class.__module__.startswith("melonwood.")
    return (_WholeTuple if is_ours else models.TupleModel)(manager, kind)


default_manager.register(types.NamedTuple, _model_of)
