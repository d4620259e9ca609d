// The built-in kernels. compare reads two buffers once and sets *verdict if
// they differ, which is quicker than reading one back. nothing has the cost of a
// launch alone.

#define WORDS_PER_ITEM 16

kernel void compare(global const uint *a, global const uint *b, ulong words, global uint *verdict) {
    uint difference = 0;
#ifdef CONTIGUOUS // a CPU wants a cache line a work-item, a GPU neighbours side by side
    ulong i = get_global_id(0) * (ulong)WORDS_PER_ITEM;
    if (i + WORDS_PER_ITEM <= words)
        difference = any(vload8(0, a + i) != vload8(0, b + i)) | any(vload8(1, a + i) != vload8(1, b + i));
    else
        for (; i < words; i++) difference |= a[i] ^ b[i];
#else
    ulong i = get_group_id(0) * (ulong)get_local_size(0) * WORDS_PER_ITEM + get_local_id(0);
    for (int k = 0; k < WORDS_PER_ITEM; k++, i += get_local_size(0))
        if (i < words) difference |= a[i] ^ b[i];
#endif
    if (difference) atomic_or(verdict, 1u);
}

kernel void nothing(void) {}
