//! Every encoder against Capstone, which shares no code or table with ours.

#[test]
#[cfg_attr(
    not(any(target_arch = "x86_64", target_arch = "aarch64")),
    ignore = "Capstone is built for the host only"
)]
fn every_encoding_disassembles_to_its_own_listing() {
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    return host::check();
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    panic!("Capstone is built for the host only");
}

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod host {
    use std::collections::BTreeSet;

    use capstone::prelude::*;
    use guest_asm::Target;

    /// Far enough from zero for every backward branch.
    const ADDRESS: i64 = 1 << 36;

    pub fn check() {
        let mut disagreements = BTreeSet::new();
        for target in Target::ALL {
            let capstone = match target {
                Target::S390x => Capstone::new().sysz().mode(arch::sysz::ArchMode::Default).build(),
                Target::Ppc64le => Capstone::new()
                    .ppc()
                    .mode(arch::ppc::ArchMode::Mode64)
                    .endian(capstone::Endian::Little)
                    .build(),
            }
            .unwrap();
            for insn in target.samples() {
                let decoded = capstone.disasm_all(insn.bytes(), ADDRESS as u64).unwrap();
                let theirs = match &decoded[..] {
                    [one] if one.len() == insn.size() => {
                        format!("{} {}", one.mnemonic().unwrap(), one.op_str().unwrap())
                    }
                    _ => "undecodable".into(),
                };
                if meaning(&insn.to_string()) != meaning(&theirs) {
                    disagreements.insert(format!("{target}: `{insn}` is `{theirs}`\n"));
                }
            }
        }
        assert!(disagreements.is_empty(), "\n{}", String::from_iter(disagreements));
    }

    /// The mnemonic and the value of each operand, with abbreviations spelled out.
    fn meaning(text: &str) -> (String, Vec<i64>) {
        let mut words = text.split([' ', ',', '(', ')']).filter(|word| !word.is_empty());
        let mnemonic = words.next().unwrap();
        let operands: Vec<i64> = words.map(value).collect();
        let (mnemonic, operands) = match (mnemonic, &operands[..]) {
            ("nopr", &[register]) => ("bcr", vec![0, register]),
            ("slwi", &[to, from, count]) => ("rlwinm", vec![to, from, count, 0, 31 - count]),
            ("clrldi", &[to, from, count]) => ("rldicl", vec![to, from, 0, count]),
            ("rotldi", &[to, from, count]) => ("rldicl", vec![to, from, count, 0]),
            ("rotlwi", &[to, from, count]) => ("rlwinm", vec![to, from, count, 0, 31]),
            ("mffprd", _) => ("mfvsrd", operands),
            // Capstone overlooks the "always" bit of BO when it names this one.
            ("bcl", &[20, 31, target]) => ("bdnzl", vec![target]),
            ("sldi", &[to, from, count]) => ("rldicr", vec![to, from, count, 63 - count]),
            _ => (mnemonic, operands),
        };
        (mnemonic.into(), operands)
    }

    fn value(word: &str) -> i64 {
        if let Some(distance) = word.strip_prefix('.') {
            return ADDRESS + distance.parse::<i64>().unwrap();
        }
        if let Some(magnitude) = word.strip_prefix('-') {
            return -value(magnitude);
        }
        if let Some(hex) = word.strip_prefix("0x") {
            return u64::from_str_radix(hex, 16).unwrap() as i64;
        }
        for (bit, flag) in (0..).zip(["lt", "gt", "eq", "un"]) {
            if let Some(field) = word.strip_suffix(flag) {
                return 4 * value(field.trim_start_matches("4*").trim_end_matches('+')) + bit;
            }
        }
        // POWER's v0 is also called vs32.
        if let Some(Ok(number)) = word.strip_prefix('v').map(str::parse::<i64>) {
            return 32 + number;
        }
        let digits = word.trim_start_matches(|c: char| !c.is_ascii_digit());
        digits.parse().unwrap_or_else(|_| panic!("unknown operand `{word}`"))
    }
}
