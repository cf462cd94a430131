// Constant and blank `final` variables, and what can be seen of them before they are set.
public class FinalFields {
    static final int EARLY = FinalFields.LATE + 1;
    static int seenBlank = FinalFields.BLANK;
    static final int LATE = 4;
    static final int BLANK;
    static { later = 3; BLANK = FinalFields.later * 2; }
    static int later;

    static class Cell {
        int first = peek();
        final int constant = 6;
        final long computed = first + 1;
        final byte blank;
        final char chosen;
        { blank = 9; }

        Cell() { this(LATE > 3); first++; }

        Cell(boolean early) {
            if (early) {
                this.chosen = 'e';
                return;
            }
            chosen = 'l';
            first = chosen + this.blank;
        }

        int peek() {
            Cell self = this;
            return (int) (this.constant * 1000 + self.constant * 100 + this.computed * 10 + blank);
        }
    }

    static int once(int n) {
        final int result;
        while (true) {
            if (n % 7 == 0) { result = n; break; }
            final int step;
            if (n > 20) step = 2; else step = 1;
            n += step;
        }
        final int never;
        if (false) n = never;
        return result;
    }

    public static void main(String[] args) {
        System.out.println(EARLY * 100 + seenBlank * 10 + BLANK);
        Cell cell = new Cell();
        System.out.println(cell.first);
        System.out.println(cell.computed + cell.blank);
        System.out.println(cell.chosen);
        System.out.println(new Cell(false).first);
        System.out.println(once(15) + once(22));
        cell = null;
        System.out.println(cell.constant);
    }
}
//out: 506
//out: 6601
//out: 6610
//out: e
//out: 117
//out: 49
//throws: java.lang.NullPointerException
