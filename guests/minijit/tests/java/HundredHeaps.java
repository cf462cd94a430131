//flag: MaxHeapSize=256k
//no-stress: too many allocations
// Allocates over 100 times the heap's size, and keeps a changing part of it alive.
public class HundredHeaps {
    static class Cell {
        Cell next;
        long[] payload;
    }

    public static void main(String[] args) {
        Cell[] recent = new Cell[4];
        long sum = 0;
        for (int i = 0; i < 6500; i++) {
            Cell cell = new Cell();
            cell.payload = new long[512];
            cell.payload[i & 511] += i;
            Cell old = recent[i & 3];
            if (old != null) {
                sum += old.payload[(i - 4) & 511] + old.payload[i & 511];
                old.next = null;
            }
            cell.next = old;
            recent[i & 3] = cell;
        }
        System.out.println(sum);
    }
}
//out: 21095760
