//! Unpacks bzip2 on several cores. MIOpen's databases ship that way, and unpacking is most of the time to read one.
//!
//! A stream is a row of blocks that start at any bit and need nothing from each other, so each is wrapped as a stream
//! of its own. At anything unexpected the plain decoder takes over, and has the last word on damage.

use std::collections::VecDeque;
use std::io::{self, Cursor, Read};
use std::ops::Range;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::thread;

use bzip2::bufread::{BzDecoder, MultiBzDecoder};

/// The 48 bits before a block, and before the end of a stream. A 32-bit checksum follows each.
const BLOCK: u64 = 0x3141_5926_5359;
const END: u64 = 0x1772_4538_5090;
const HEADER: &[u8] = b"BZh9";
/// A block can unpack to 46 MB, and each thread holds up to three.
const MOST_THREADS: usize = 4;

pub struct Bunzip {
    packed: Arc<[u8]>,
    /// Each ends once nobody listens to it.
    workers: Vec<Receiver<Option<Vec<u8>>>>,
    /// The worker of each block that is still to come.
    turns: VecDeque<usize>,
    ready: Box<dyn Read>,
    delivered: u64,
}

impl Bunzip {
    pub fn new(packed: Vec<u8>) -> Self {
        let blocks = blocks_of(&packed).unwrap_or_default();
        Self::of_blocks(packed.into(), &blocks)
    }

    fn of_blocks(packed: Arc<[u8]>, blocks: &[Range<usize>]) -> Self {
        let threads = thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS).min(blocks.len());
        // Blocks are dealt by size, since in MIOpen's files every second one holds a few bytes.
        let (mut shares, mut turns) = (vec![(0, Vec::new()); threads], VecDeque::new());
        for block in blocks {
            let idlest = (0..threads).min_by_key(|&worker| shares[worker].0).unwrap_or(0);
            shares[idlest].0 += block.len();
            shares[idlest].1.push(block.clone());
            turns.push_back(idlest);
        }
        let start = |(_, own): (usize, Vec<Range<usize>>)| {
            let packed = Arc::clone(&packed);
            let (sender, receiver) = mpsc::sync_channel(2);
            let work = move || own.into_iter().try_for_each(|block| sender.send(unpack(&packed, block))).is_ok();
            // A thread that does not start sends nothing, and the plain decoder takes over.
            let _ = thread::Builder::new().spawn(work);
            receiver
        };
        let workers = shares.into_iter().map(start).collect();
        let ready = if blocks.is_empty() { plainly(Arc::clone(&packed)) } else { Box::new(io::empty()) };
        Self { packed, workers, turns, ready, delivered: 0 }
    }

    fn refill(&mut self) -> io::Result<()> {
        if let Some(contents) = self.turns.pop_front().and_then(|worker| self.workers[worker].recv().ok()?) {
            self.ready = Box::new(Cursor::new(contents));
            return Ok(());
        }
        self.workers.clear();
        self.turns.clear();
        self.ready = plainly(Arc::clone(&self.packed));
        io::copy(&mut self.ready.by_ref().take(self.delivered), &mut io::sink()).map(drop)
    }
}

impl Read for Bunzip {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let read = self.ready.read(buffer)?;
            self.delivered += read as u64;
            if read > 0 || buffer.is_empty() || self.turns.is_empty() {
                return Ok(read);
            }
            self.refill()?;
        }
    }
}

fn plainly(packed: Arc<[u8]>) -> Box<dyn Read> {
    Box::new(MultiBzDecoder::new(Cursor::new(packed)))
}

/// `count` bits, up to 56, from bit `at`. Those past the end are zero.
fn bits(packed: &[u8], at: usize, count: usize) -> u64 {
    let padded = packed.iter().skip(at / 8).chain(&[0; 8]).take(8);
    padded.fold(0, |word, &byte| word << 8 | u64::from(byte)) << (at % 8) >> (64 - count)
}

/// The blocks, if the file is exactly one stream and their checksums add up to its own.
fn blocks_of(packed: &[u8]) -> Option<Vec<Range<usize>>> {
    let (mut window, mut marks) = (0u64, Vec::new());
    // At any shift, the window's third byte lies within the mark.
    let mut is_third = [false; 256];
    for mark in (0..8).flat_map(|shift| [BLOCK << shift, END << shift]) {
        is_third[usize::from((mark >> 16) as u8)] = true;
    }
    for (&byte, bytes) in packed.iter().zip(1usize..) {
        window = window << 8 | u64::from(byte);
        if !is_third[usize::from((window >> 16) as u8)] {
            continue;
        }
        let is_mark = |shift: &usize| matches!(window >> shift & 0xffff_ffff_ffff, BLOCK | END);
        marks.extend((0..8).filter(is_mark).filter_map(|shift| (8 * bytes).checked_sub(48 + shift)));
    }
    let (&end, starts) = marks.split_last()?;
    let checksum = |mark: usize| bits(packed, mark + 48, 32) as u32;
    let is_whole = marks[0] == 8 * HEADER.len()
        && (end + 80).div_ceil(8) == packed.len()
        && bits(packed, end, 48) == END
        && starts.iter().all(|&start| bits(packed, start, 48) == BLOCK)
        && starts.iter().fold(0u32, |sum, &start| sum.rotate_left(1) ^ checksum(start)) == checksum(end);
    is_whole.then(|| marks.windows(2).map(|pair| pair[0]..pair[1]).collect())
}

fn unpack(packed: &[u8], block: Range<usize>) -> Option<Vec<u8>> {
    let (whole, spare) = (block.len() / 8, block.len() % 8);
    let byte = |index: usize| bits(packed, block.start + 8 * index, 8) as u8;
    let mut stream: Vec<u8> = HEADER.iter().copied().chain((0..whole).map(byte)).collect();
    // A stream of one block has that block's checksum.
    let ending = u128::from(END) << 32 | u128::from(bits(packed, block.start + 48, 32));
    let tail = (u128::from(byte(whole)) >> (8 - spare) << 80 | ending) << (48 - spare);
    stream.extend(&tail.to_be_bytes()[..11]);
    let mut contents = Vec::new();
    BzDecoder::new(&stream[..]).read_to_end(&mut contents).ok().map(|_| contents)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(mut reader: impl Read) -> Option<Vec<u8>> {
        let mut contents = Vec::new();
        reader.read_to_end(&mut contents).ok().map(|_| contents)
    }

    #[test]
    fn whole_joined_cut_and_damaged_files_read_as_the_plain_decoder_reads_them() {
        let mut random = fastrand::Rng::with_seed(1);
        let contents: Vec<u8> = (0..450_000).map(|_| random.u8(b'a'..b'e')).collect();
        let packed = read(bzip2::read::BzEncoder::new(&contents[..], bzip2::Compression::fast())).unwrap();
        let blocks = blocks_of(&packed).unwrap();
        let parts: Vec<Vec<u8>> = blocks.iter().map(|block| unpack(&packed, block.clone()).unwrap()).collect();
        assert!(parts.len() == 5 && parts.concat() == contents);

        let mut files = vec![packed.clone(), packed.repeat(2), packed[..packed.len() - 3].to_vec(), HEADER.to_vec()];
        for at in [blocks[1].start / 8 + 2, blocks[3].start / 8 + 500, packed.len() - 2] {
            files.push(packed.iter().zip(0..).map(|(&byte, index)| byte ^ u8::from(index == at)).collect());
        }
        for (number, file) in files.into_iter().enumerate() {
            let ours = read(Bunzip::new(file.clone()));
            assert!(ours == read(plainly(file.into())) && ours.is_some() == (number < 2), "file {number}");
        }
    }

    #[test]
    fn a_false_mark_within_a_block_loses_nothing() {
        let contents: Vec<u8> = (0..250_000u32).flat_map(|number| number.to_string().into_bytes()).collect();
        let packed = read(bzip2::read::BzEncoder::new(&contents[..], bzip2::Compression::fast())).unwrap();
        let mut blocks = blocks_of(&packed).unwrap();
        blocks[9].end -= 1000;
        assert!(read(Bunzip::of_blocks(packed.into(), &blocks)) == Some(contents));
    }
}
