// Calls a kernel from Java: java -cp jna.jar Host.java LIBTVM_FFI KERNEL_LIBRARY
import com.sun.jna.Callback;
import com.sun.jna.Library;
import com.sun.jna.Native;
import com.sun.jna.Pointer;
import com.sun.jna.Structure;
import com.sun.jna.ptr.LongByReference;
import com.sun.jna.ptr.PointerByReference;
import java.lang.ref.Reference;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.nio.charset.StandardCharsets;

public class Host {
  // A TVMFFIAny is two longs: the type index, then the payload.
  static final long FLOAT = 3, DLTENSOR_PTR = 7, FUNCTION = 68;
  static final byte DL_INT = 0, DL_FLOAT = 2;

  public interface PackedFunction extends Callback {
    int invoke(Pointer self, Pointer args, int count, Pointer result);
  }

  public interface Tenon extends Library {
    int TenonModuleLoad(String path, PointerByReference out);
    int TenonModuleGetFunction(Pointer module, String name, PointerByReference out);
    void TenonAnyRelease(long[] value);
    int TVMFFIFunctionCreate(Pointer self, PackedFunction call, Pointer deleter,
        PointerByReference out);
    int TVMFFIFunctionCall(Pointer function, long[] args, int count, long[] result);
    void TVMFFIErrorMoveFromRaised(PointerByReference out);
    int TVMFFIObjectDecRef(Pointer object);
  }

  @Structure.FieldOrder({"data", "deviceType", "deviceId", "ndim", "code", "bits", "lanes", "shape",
      "strides", "byteOffset"})
  public static class DLTensor extends Structure {
    public Pointer data;
    public int deviceType = 1, deviceId, ndim = 1; // the CPU
    public byte code = DL_FLOAT, bits = 32;
    public short lanes = 1;
    public LongByReference shape;
    public LongByReference strides;
    public long byteOffset;
  }

  // A field, so that it lives as long as the function that is made from it.
  static final PackedFunction SQUARE = (self, args, count, result) -> {
    result.setLong(0, FLOAT);
    result.setDouble(8, args.getDouble(8) * args.getDouble(8));
    return 0;
  };

  static Tenon tenon;

  static String text(Pointer object, int offset) {
    byte[] bytes = object.getPointer(offset).getByteArray(0, (int) object.getLong(offset + 8));
    return new String(bytes, StandardCharsets.UTF_8);
  }

  static void check(int status) {
    if (status == 0) return;
    var error = new PointerByReference();
    tenon.TVMFFIErrorMoveFromRaised(error);
    // The kind and the message follow the 24-byte header.
    String message = text(error.getValue(), 24) + ": " + text(error.getValue(), 40);
    tenon.TVMFFIObjectDecRef(error.getValue());
    throw new RuntimeException(message);
  }

  static void map(Pointer kernel, DLTensor x, Pointer f) {
    x.write();
    long[] args = {DLTENSOR_PTR, Pointer.nativeValue(x.getPointer()), FUNCTION,
        Pointer.nativeValue(f)};
    long[] result = new long[2];
    check(tenon.TVMFFIFunctionCall(kernel, args, 2, result));
    tenon.TenonAnyRelease(result);
    Reference.reachabilityFence(x);
  }

  public static void main(String[] paths) {
    tenon = Native.load(new java.io.File(paths[0]).getAbsolutePath(), Tenon.class);
    PointerByReference module = new PointerByReference(), kernel = new PointerByReference();
    PointerByReference square = new PointerByReference();
    check(tenon.TenonModuleLoad(paths[1], module));
    check(tenon.TenonModuleGetFunction(module.getValue(), "map", kernel));
    check(tenon.TVMFFIFunctionCreate(null, SQUARE, null, square));

    // A direct buffer, since the collector may move a float[].
    FloatBuffer data = ByteBuffer.allocateDirect(12).order(ByteOrder.nativeOrder()).asFloatBuffer();
    data.put(new float[] {1, 2, 3});
    var x = new DLTensor();
    x.data = Native.getDirectBufferPointer(data);
    x.shape = new LongByReference(data.capacity());
    x.strides = new LongByReference(1);
    map(kernel.getValue(), x, square.getValue());
    System.out.printf("%.0f %.0f %.0f%n", data.get(0), data.get(1), data.get(2));

    try {
      x.code = DL_INT;
      map(kernel.getValue(), x, square.getValue());
    } catch (RuntimeException error) {
      System.out.println(error.getMessage());
    }

    for (var handle : new PointerByReference[] {square, kernel, module}) {
      tenon.TVMFFIObjectDecRef(handle.getValue());
    }
  }
}
