// The kernels that measuring itself needs.
//
// compare checks `copies` runs of `words` words in a, which start at word `first` and lie
// `stride` apart, against one run in b. It sets `flag` in the verdict of each that differs,
// which is quicker than reading them back. nothing has the cost of a launch alone.

#ifdef CONTIGUOUS // a CPU wants a page per work-item, a GPU neighbours side by side
#define LANES 1
#define WORDS_PER_ITEM 1024
// Intel's runtime would otherwise vectorise across work-items, with a gather for each word.
__attribute__((vec_type_hint(uint16)))
#else
#define LANES 32
#define WORDS_PER_ITEM 16
#endif
kernel void compare(global const uint *a, ulong first, ulong stride, uint copies,
                    global const uint *b, ulong b_first, ulong words, global uint *verdicts, uint flag) {
    ulong item = (ulong)get_group_id(0) * get_local_size(0) + get_local_id(0);
    uint parts = (words - 1) / (LANES * WORDS_PER_ITEM) + 1, part = item / LANES;
    uint copy = copies == 1 ? 0 : part / parts;
    if (copy >= copies) return;
    a += first + copy * stride;
    b += b_first;
    ulong i = (ulong)(part - copy * parts) * (LANES * WORDS_PER_ITEM) + item % LANES;
    uint difference = 0;
#ifdef CONTIGUOUS
    ulong end = min(i + WORDS_PER_ITEM, words);
    uint8 differences = 0;
    for (; i + 16 <= end; i += 16) differences |= (vload8(0, a + i) ^ vload8(0, b + i)) | (vload8(1, a + i) ^ vload8(1, b + i));
    for (difference = any(differences != 0); i < end; i++) difference |= a[i] ^ b[i];
#else
    for (int k = 0; k < WORDS_PER_ITEM; k++, i += LANES)
        if (i < words) difference |= a[i] ^ b[i];
#endif
    if (difference && !(verdicts[copy] & flag)) atomic_or(verdicts + copy, flag);
}

// A CPU runtime's own copy may use one core, and so show far less than the memory can do.
kernel void copy(global uint16 *out, global const uint16 *in) { out[get_global_id(0)] = in[get_global_id(0)]; }

kernel void nothing(void) {}
