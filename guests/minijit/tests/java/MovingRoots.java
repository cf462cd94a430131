// References in registers, in spill slots, in both at once and in many frames, while the
// collector moves what they point to.
public class MovingRoots {
    static class Node {
        Node left;
        Node right;
        int value;
    }

    static Node tree(int depth, Node spare) {
        Node node = new Node();
        node.value = depth + spare.value;
        if (depth > 0) {
            node.left = tree(depth - 1, node);
            node.right = tree(depth - 1, spare);
        }
        return node;
    }

    static int sum(Node node) {
        return node == null ? 1 : sum(node.left) * 3 + node.value + sum(node.right);
    }

    // The call leaves `kept` in a slot, and the allocation then finds it in a register too.
    static int twoCopies(Node kept, int turns) {
        int total = 0;
        for (int turn = 0; turn < turns; turn++) {
            total += sum(kept) + kept.value;
            Node fresh = new Node();
            fresh.left = kept;
            kept.value++;
            total += sum(fresh) + kept.value;
        }
        return total;
    }

    // `moved` is only copied, so it stays compressed across the allocation.
    static Node compressed(Node from) {
        Node moved = from.left;
        from.left = null;
        Node to = new Node();
        to.right = moved;
        return to;
    }

    // An element's address must be formed again after each safepoint.
    static int interior(int[] values, Node[] nodes) {
        int total = 0;
        for (int i = 0; i < values.length; i++) {
            values[i] += i;
            nodes[i] = new Node();
            values[i] *= 3;
            nodes[i].value = values[i];
            total += nodes[i / 2].value;
        }
        return total;
    }

    public static void main(String[] args) {
        Node root = tree(3, new Node());
        System.out.println(sum(root));
        System.out.println(twoCopies(root, 4));
        System.out.println(sum(compressed(root)));
        System.out.println(interior(new int[9], new Node[9]));
        System.gc();
        System.out.println(sum(root));
    }
}
//out: 640
//out: 10320
//out: 178
//out: 48
//out: 122
