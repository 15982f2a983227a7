"""What the user is told, once, on running code that the tracer cannot see into."""

COMPILED = "writes inside torch.compile are not traced; run with TORCHDYNAMO_DISABLE=1 to see them"
EARLIER_HOOKS = (
    "saves under saved-tensor hooks that were set before tracing began are not traced, "
    "and PyTorch does not check them either"
)
TRANSFORM = "saves inside torch.func transforms are not traced; PyTorch still checks them"
UNTRACED_SAVE = (
    "this tensor was saved where the tracer cannot see: before tracing began, in TorchScript, in "
    "another thread (as under DataParallel) or inside a torch.func transform"
)
UNSEEN_WRITE = (
    "the write was made where the tracer cannot see: in TorchScript, compiled code, an extension, "
    "another thread, autograd's own update of `.grad`, or after tracing ended"
)
NO_BACKWARD = (
    "no backward pass was seen, so nothing was checked; if the program starts Python with -I, -E "
    "or -S, with a PYTHONPATH of its own or on another machine, use `inplace-lint run` there"
)
