"""The build writes this anew if it has NCCL."""

is_available = is_nccl_available = bool
