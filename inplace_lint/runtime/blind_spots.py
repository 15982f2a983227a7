"""What the user is told, once, on running code that the tracer cannot see into."""

COMPILED = "writes inside torch.compile are not traced; run with TORCHDYNAMO_DISABLE=1 to see them"
CHECKPOINT = (
    "checkpointing hides saves, and PyTorch does not check them all either; "
    "run without it to trace those layers"
)
FOREIGN_HOOKS = (
    "saves under other saved-tensor hooks (such as save_on_cpu) are not traced, "
    "and PyTorch does not check them either; run without the hooks to trace them"
)
TRANSFORM = "saves inside torch.func transforms are not traced; PyTorch still checks them"
UNTRACED_SAVE = (
    "this tensor was saved where the tracer cannot see: before tracing began, in another "
    "thread (as under DataParallel) or inside a torch.func transform"
)
REQUIRES_GRAD_CHANGED = (
    "`requires_grad` changed between a forward and its backward with `create_graph=True`; "
    "tracing keeps the old setting, so higher derivatives may differ from an untraced run"
)
