"""The binding's `Device` and `Tensor`, for annotations. Evaluating one imports the binding."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ._first_use import binding

if TYPE_CHECKING:
    import tvm_ffi
    from tvm_ffi import Device as Device

    class Tensor(tvm_ffi.Tensor):
        """At run time this name is `tvm_ffi.Tensor`, and `_tensor_class` makes the subclass."""

        @property
        def nbytes(self) -> int: ...
        def __len__(self) -> int: ...
        def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any: ...
        def to(self, device: Any) -> "Tensor": ...
        def __getitem__(self, index: Any) -> "Tensor": ...
        def __iter__(self) -> Iterator["Tensor"]: ...
        def reshape(self, *shape: Any) -> "Tensor": ...
        def permute(self, *axes: Any) -> "Tensor": ...

else:

    def __getattr__(name):
        if name not in ("Device", "Tensor"):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(binding(), name)
