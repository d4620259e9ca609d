# Writes the files beside it, with NumPy and ml_dtypes. Each array holds 0, 1, 2, ... in C order.
import pickle
import ml_dtypes
import numpy as np

x = np.arange(24).reshape(2, 3, 4)
np.save("plain.npy", x.astype("<f4"))
np.save("fortran-big.npy", np.asfortranarray(x.astype(">f4")))
with open("version3.npy", "wb") as file:
    np.lib.format.write_array(file, x.astype("<f4"), version=(3, 0))
np.save("objects.npy", np.array([{}, []], dtype=object))
np.save("text.npy", np.array(["a", "b"]))
with open("pickle.npy", "wb") as file:
    pickle.dump([0.0, 1.0], file)

pairs = np.zeros(24, np.dtype([("id", "u1"), ("x", "<f4")], align=True))
pairs["id"] = pairs["x"] = x.ravel()
names = "float16 float32 float64 int8 int16 int32 int64 uint8 uint16 uint32 uint64".split()
np.savez_compressed(
    "types.npz",
    **{name: x.astype(name) for name in names},
    bfloat16=x.astype(ml_dtypes.bfloat16),
    bfloat16_bits=x.astype(ml_dtypes.bfloat16).view(np.int16),
    float8_e4m3=x.astype(ml_dtypes.float8_e4m3fn),
    float8_e5m2=x.astype(ml_dtypes.float8_e5m2),
    big_int64=x.T.astype(">i8").copy().T,
    complex64=x.astype("f4").view("c8").astype(">c8"),
    pairs=pairs,
    scalar=np.float32(0),
    empty=np.zeros(0, "f4"),
)
