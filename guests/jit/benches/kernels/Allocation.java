public class Allocation {
    static class Tree {
        Tree left;
        Tree right;

        Tree(Tree left, Tree right) {
            this.left = left;
            this.right = right;
        }
    }

    static Tree build(int depth) {
        return depth == 0 ? null : new Tree(build(depth - 1), build(depth - 1));
    }

    static int count(Tree tree) {
        return tree == null ? 0 : 1 + count(tree.left) + count(tree.right);
    }

    public static void main(String[] args) {
        int total = 0;
        for (int round = 0; round < 100; round++) {
            total += count(build(12));
        }
        System.out.println(total);
    }
}
