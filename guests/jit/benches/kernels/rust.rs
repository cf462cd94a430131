//! The algorithms of the `.java` files beside this one, in safe Rust. Each gives what its Java
//! twin prints.

use std::hint::black_box;

pub fn sieve() -> i64 {
    let limit = black_box(1_000_000);
    let mut composite = vec![false; limit];
    let mut count = 0;
    for i in 2..limit {
        if !composite[i] {
            count += 1;
            let mut j = i + i;
            while j < limit {
                composite[j] = true;
                j += i;
            }
        }
    }
    count
}

pub fn matrix() -> i64 {
    let n = black_box(120);
    let filled = |seed: usize| -> Vec<Vec<f64>> {
        let row = |i: usize| (0..n).map(|j| ((i * seed + j) & 15) as f64).collect();
        (0..n).map(row).collect()
    };
    let (a, b) = (filled(3), filled(5));
    let mut c = vec![vec![0.0; n]; n];
    for i in 0..n {
        for j in 0..n {
            let mut sum = 0.0;
            for k in 0..n {
                sum += a[i][k] * b[k][j];
            }
            c[i][j] = sum;
        }
    }
    (0..n).map(|i| c[i][i]).sum::<f64>() as i64
}

pub fn sort() -> i64 {
    fn quicksort(a: &mut [i32], mut low: isize, high: isize) {
        while low < high {
            let pivot = a[(low + high) as usize / 2];
            let (mut i, mut j) = (low, high);
            while i <= j {
                while a[i as usize] < pivot {
                    i += 1;
                }
                while a[j as usize] > pivot {
                    j -= 1;
                }
                if i <= j {
                    a.swap(i as usize, j as usize);
                    i += 1;
                    j -= 1;
                }
            }
            quicksort(a, low, j);
            low = i;
        }
    }
    let mut a = vec![0; black_box(100_000)];
    let mut state = 1_i32;
    for element in &mut a {
        state = state.wrapping_mul(1_103_515_245).wrapping_add(12345);
        *element = state >> 8;
    }
    let last = a.len() as isize - 1;
    quicksort(&mut a, 0, last);
    a.iter().fold(0_i64, |hash, &it| hash.wrapping_mul(31).wrapping_add(it.into()))
}

pub fn hash() -> i64 {
    let data: Vec<u8> = (0..black_box(65536)).map(|i: usize| (i * 7) as u8).collect();
    let step = |hash: u64, &byte: &u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01B3);
    (0..64).fold(0xCBF2_9CE4_8422_2325, |hash, _| data.iter().fold(hash, step)) as i64
}

pub fn recursion() -> i64 {
    fn fibonacci(n: i32) -> i32 {
        if n < 2 { n } else { fibonacci(n - 1) + fibonacci(n - 2) }
    }
    fibonacci(black_box(29)).into()
}

pub fn allocation() -> i64 {
    struct Tree(Option<Box<[Tree; 2]>>);
    fn build(depth: u32) -> Tree {
        Tree((depth != 0).then(|| Box::new([build(depth - 1), build(depth - 1)])))
    }
    fn count(tree: &Tree) -> i64 {
        tree.0.as_deref().map_or(0, |[left, right]| 1 + count(left) + count(right))
    }
    (0..100).map(|_| count(&build(black_box(12)))).sum()
}
