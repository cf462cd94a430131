public class Hash {
    static long fnv(byte[] data, long hash) {
        for (int i = 0; i < data.length; i++) {
            hash = (hash ^ (data[i] & 255)) * 0x100000001b3L;
        }
        return hash;
    }

    public static void main(String[] args) {
        byte[] data = new byte[65536];
        for (int i = 0; i < data.length; i++) {
            data[i] = (byte) (i * 7);
        }
        long hash = 0xcbf29ce484222325L;
        for (int round = 0; round < 64; round++) {
            hash = fnv(data, hash);
        }
        System.out.println(hash);
    }
}
