//! Unpacks bzip2 on several cores. MIOpen's databases ship that way, and unpacking is most of the time to read one.
//!
//! A stream is a row of blocks that start at any bit and need nothing from each other, so each is wrapped as a stream
//! of its own. At anything unexpected the plain decoder takes over, and has the last word on damage.

use std::collections::VecDeque;
use std::io::{self, Cursor, Read};
use std::ops::Range;

use bzip2::bufread::{BzDecoder, MultiBzDecoder};

/// The 48 bits before a block, and before the end of a stream. A 32-bit checksum follows each.
const BLOCK: u64 = 0x3141_5926_5359;
const END: u64 = 0x1772_4538_5090;
const HEADER: &[u8] = b"BZh9";
/// A block can unpack to 46 MB, and this many are held at once.
const MOST_THREADS: usize = 8;

pub struct Bunzip {
    packed: Vec<u8>,
    /// The bits of the blocks that are still to come.
    blocks: VecDeque<Range<usize>>,
    ready: Box<dyn Read>,
    delivered: u64,
}

impl Bunzip {
    pub fn new(packed: Vec<u8>) -> Self {
        match blocks_of(&packed) {
            Some(blocks) => Self { packed, blocks, ready: Box::new(io::empty()), delivered: 0 },
            None => Self { packed: Vec::new(), blocks: VecDeque::new(), ready: plainly(packed), delivered: 0 },
        }
    }

    fn refill(&mut self) -> io::Result<()> {
        let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS);
        let (batch, packed) = (self.blocks.drain(..threads.min(self.blocks.len())), &self.packed);
        let unpacked: Option<Vec<Vec<u8>>> = std::thread::scope(|scope| {
            let workers: Vec<_> = batch.map(|bits| scope.spawn(move || unpack(packed, bits))).collect();
            workers.into_iter().map(|worker| worker.join().ok().flatten()).collect()
        });
        if let Some(parts) = unpacked {
            self.ready = Box::new(Cursor::new(parts.concat()));
            return Ok(());
        }
        self.blocks.clear();
        self.ready = plainly(std::mem::take(&mut self.packed));
        io::copy(&mut self.ready.by_ref().take(self.delivered), &mut io::sink()).map(drop)
    }
}

impl Read for Bunzip {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let read = self.ready.read(buffer)?;
            self.delivered += read as u64;
            if read > 0 || buffer.is_empty() || self.blocks.is_empty() {
                return Ok(read);
            }
            self.refill()?;
        }
    }
}

fn plainly(packed: Vec<u8>) -> Box<dyn Read> {
    Box::new(MultiBzDecoder::new(Cursor::new(packed)))
}

/// `count` bits, up to 56, from bit `at`. Those past the end are zero.
fn bits(packed: &[u8], at: usize, count: usize) -> u64 {
    let padded = packed.iter().skip(at / 8).chain(&[0; 8]).take(8);
    padded.fold(0, |word, &byte| word << 8 | u64::from(byte)) << (at % 8) >> (64 - count)
}

/// The blocks, if the file is exactly one stream and their checksums add up to its own.
fn blocks_of(packed: &[u8]) -> Option<VecDeque<Range<usize>>> {
    let (mut window, mut marks) = (0u64, Vec::new());
    for (&byte, bytes) in packed.iter().zip(1usize..) {
        window = window << 8 | u64::from(byte);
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
            assert!(ours == read(plainly(file)) && ours.is_some() == (number < 2), "file {number}");
        }
    }

    #[test]
    fn a_false_mark_within_a_block_loses_nothing() {
        let contents: Vec<u8> = (0..250_000u32).flat_map(|number| number.to_string().into_bytes()).collect();
        let packed = read(bzip2::read::BzEncoder::new(&contents[..], bzip2::Compression::fast())).unwrap();
        let mut reader = Bunzip::new(packed);
        reader.blocks[9].end -= 1000;
        assert!(read(reader) == Some(contents));
    }
}
