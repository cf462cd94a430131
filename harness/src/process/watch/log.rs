//! Reads what `qemu -d strace` logs for one process, with xarch's own notices among it.

use std::ffi::OsString;
use std::io::Write;

use memchr::{memchr, memmem};
use serde::{Deserialize, Serialize};

use super::journal::Note;

/// What the warden adds to the log.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum Notice {
    /// The process is about to run this foreign program.
    Program {
        pid: i32,
        path: OsString,
    },
    /// A foreign program is about to run with no log, for this reason.
    Unwatched(String),
    HostProgram {
        pid: i32,
        path: String,
    },
    HostServer(String),
    Journal(Note),
}

/// QEMU never logs this byte.
const NOTICE_MARK: u8 = 0;

impl Notice {
    /// It fails only once the harness has stopped listening.
    pub fn send(&self, mut log: impl Write) {
        let json = serde_json::to_vec(self).expect("a notice is plain data");
        let _ = log.write_all(&[&[NOTICE_MARK], &json[..], b"\n"].concat());
    }
}

/// A system call, as it is about to be made.
#[derive(Debug, PartialEq)]
pub struct Call<'a> {
    pub thread: i32,
    pub name: &'a str,
    pub arguments: Vec<&'a [u8]>,
}

impl<'a> Call<'a> {
    /// Empty if there is no such argument.
    pub fn word(&self, index: usize) -> &'a str {
        self.arguments.get(index).and_then(|it| str::from_utf8(it).ok()).unwrap_or_default()
    }

    pub fn number(&self, index: usize) -> Option<u64> {
        number(self.word(index))
    }

    pub fn string(&self, index: usize) -> Option<&'a [u8]> {
        unquoted(self.arguments.get(index)?)
    }

    pub fn strings(&self) -> impl Iterator<Item = &'a [u8]> {
        self.arguments.iter().filter_map(|it| unquoted(it))
    }

    pub fn has_flag(&self, index: usize, flag: &str) -> bool {
        self.word(index).split('|').any(|it| it == flag)
    }

    /// `allowed` are separated by spaces. QEMU logs the bits that it cannot name as a number.
    pub fn has_only(&self, index: usize, allowed: &str) -> bool {
        let is_allowed = |flag| allowed.split(' ').any(|it| it == flag) || number(flag) == Some(0);
        self.word(index).split('|').all(is_allowed)
    }
}

fn unquoted(argument: &[u8]) -> Option<&[u8]> {
    argument.strip_prefix(b"\"")?.strip_suffix(b"\"")
}

fn number(word: &str) -> Option<u64> {
    match (word, word.strip_prefix("0x")) {
        ("NULL" | "(nil)", _) => Some(0),
        (_, Some(digits)) => u64::from_str_radix(digits, 16).ok(),
        _ => word.parse::<i128>().ok().map(|it| it as u64),
    }
}

#[derive(Debug, PartialEq)]
pub enum Record<'a> {
    Call(Call<'a>),
    /// The log does not say which thread's call returned. This is its result, if that is a number.
    Returned(Option<u64>),
    Failed {
        errno: i32,
    },
    Signal(&'a str),
    Notice(Notice),
    Nothing,
    Unreadable,
}

pub fn starts_with_notice(text: &[u8]) -> bool {
    text.first() == Some(&NOTICE_MARK)
}

/// The first record and its length, once all of it has come.
pub fn parse(text: &[u8]) -> Option<(Record<'_>, usize)> {
    if text.first()?.is_ascii_digit() {
        return call(text);
    }
    let line = &text[..memchr(b'\n', text)?];
    let record = match line.split_first() {
        None => Some(Record::Nothing),
        Some((&NOTICE_MARK, json)) => serde_json::from_slice(json).ok().map(Record::Notice),
        Some(_) => str::from_utf8(line).ok().and_then(outcome),
    };
    Some((record.unwrap_or(Record::Unreadable), line.len() + 1))
}

fn outcome(line: &str) -> Option<Record<'_>> {
    let first_word = |prefix| line.strip_prefix(prefix)?.split(' ').next();
    if let Some(errno) = first_word(" = -1 errno=") {
        Some(Record::Failed { errno: errno.parse().ok()? })
    } else if let Some(value) = first_word(" = ") {
        Some(Record::Returned(number(value)))
    } else {
        first_word("--- ").map(Record::Signal)
    }
}

fn call(text: &[u8]) -> Option<(Record<'_>, usize)> {
    let open = text.iter().position(|byte| matches!(byte, b'(' | b'\n'))?;
    let head = str::from_utf8(&text[..open]).ok().and_then(|head| head.split_once(' '));
    let Some((Ok(thread), name)) = head.map(|(thread, name)| (thread.parse(), name)) else {
        return Some((Record::Unreadable, open + 1));
    };
    let mut call = Call { thread, name: canonical(name), arguments: Vec::new() };
    // A call that QEMU has no name for, or whose arguments cannot matter, ends with its name.
    if text[open] == b'\n' || super::list::entry(call.name).is_none() {
        return Some((Record::Call(call), open + 1));
    }
    let (mut at, mut start, mut depth) = (open + 1, open + 1, 0usize);
    loop {
        match *text.get(at)? {
            // QEMU escapes nothing, so a string ends at the first quote that a separator follows.
            b'"' => loop {
                at += 1 + memchr(b'"', &text[at + 1..])?;
                if matches!(text.get(at + 1)?, b',' | b')' | b'}') {
                    break;
                }
            },
            b'{' if call.name == "execve" => at += memmem::find(&text[at..], b"NULL})")? + 4,
            b'(' | b'{' | b'[' => depth += 1,
            end @ (b',' | b')') if depth == 0 => {
                call.arguments.push(&text[start..at]);
                start = at + 1;
                if end == b')' {
                    return Some((Record::Call(call), start));
                }
            }
            b')' | b'}' | b']' => depth = depth.saturating_sub(1),
            b'\n' => return Some((Record::Unreadable, at + 1)),
            _ => {}
        }
        at += 1;
    }
}

/// Architectures have their own names for some calls, 32-bit ones above all.
pub fn canonical(name: &str) -> &str {
    match name {
        // Calls since Linux 5.1 have one number on every architecture.
        "Unknown syscall 435" => "clone3",
        "Unknown syscall 407" => "clock_nanosleep",
        // These come through `socketcall`.
        "CONNECT" => "connect",
        "SOCKET" => "socket",
        "_llseek" | "llseek" => "lseek",
        "clock_gettime64" => "clock_gettime",
        "fcntl64" => "fcntl",
        "fstat64" => "fstat",
        "fstatat64" => "newfstatat",
        "ftruncate64" => "ftruncate",
        "getegid32" => "getegid",
        "geteuid32" => "geteuid",
        "getgid32" => "getgid",
        "getuid32" => "getuid",
        "mmap2" => "mmap",
        "sendfile64" => "sendfile",
        "sigreturn" => "rt_sigreturn",
        _ => name,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_is_read_only_when_whole_whatever_its_strings_hold() {
        let cases: [(&[u8], &[&[u8]]); 4] = [
            (b"7 mkdir(\"a\n(\"b\xff\",0777)", &[b"\"a\n(\"b\xff\"", b"0777"]),
            (b"7 sigaltstack((nil),0x10)", &[b"(nil)", b"0x10"]),
            (b"7 futex(0x8,{a = 1,b = 2},0)", &[b"0x8", b"{a = 1,b = 2}", b"0"]),
            (b"7 execve(\"a\",{\"f(\")\",NULL})", &[b"\"a\"", b"{\"f(\")\",NULL}"]),
        ];
        for (text, arguments) in cases {
            assert!((0..text.len()).all(|cut| parse(&text[..cut]).is_none()));
            let Some((Record::Call(call), length)) = parse(text) else { panic!("{text:?}") };
            assert_eq!((call.thread, &call.arguments[..], length), (7, arguments, text.len()));
        }
    }
}
