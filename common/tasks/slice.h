// common/tasks/slice.h: lets short work in ahead of long work, with no change in their shares of
// CPU.
#pragma once

// From Linux 6.12 on, a thread that wakes takes the core from one whose time slice is longer than
// its own. This lengthens the calling thread's. Where the kernel ignores or forbids that, nothing
// changes.
void slice_lengthen(void);
