//! Finds the files in a profile's tar archive.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::rc::Rc;

use tar::{EntryType, Header, PaxExtensions};

use super::{TarMember, compressed, damaged};

const BLOCK: u64 = 512;

/// Lists the files of a profile. It walks the headers itself and trusts no checksum, since CubeW
/// bends the format: it puts an empty block after a file that fills its last one, and gives
/// compressed data the size of the plain.
pub fn members(path: &Path) -> io::Result<Vec<TarMember>> {
    if !path.metadata()?.is_file() {
        return Err(damaged("it is not a file"));
    }
    let archive = Rc::new(File::open(path)?);
    let length = archive.metadata()?.len();
    let (mut members, mut position, mut large_size) = (Vec::new(), 0, None);
    while position + BLOCK <= length {
        let mut block = [0; BLOCK as usize];
        archive.read_exact_at(&mut block, position)?;
        if block.iter().all(|&byte| byte == 0) {
            position += BLOCK;
            continue;
        }
        let header = Header::from_byte_slice(&block);
        let size = large_size.take().or(header.entry_size().ok());
        let size = size.ok_or_else(|| damaged("it is not a tar archive"))?;
        let name = String::from_utf8_lossy(&header.path_bytes()).into_owned();
        let start = position + BLOCK;
        let mut member = TarMember {
            name: name.trim_start_matches("./").to_owned(),
            size: length - start,
            start,
            archive: archive.clone(),
        };
        let rows = compressed::rows(&member)?.into_iter().flatten();
        let ends = rows.map(|(offset, size)| offset.saturating_add(size));
        member.size = ends.max().unwrap_or(size);
        if member.size > length - start {
            return Err(damaged(format!("it ends within {name:?}")));
        }
        position = start + member.size.next_multiple_of(BLOCK);
        match header.entry_type() {
            EntryType::Regular => members.push(member),
            EntryType::XHeader => large_size = extended_size(&member.read(0, member.size)?),
            _ => {}
        }
    }
    Ok(members)
}

fn extended_size(records: &[u8]) -> Option<u64> {
    let mut records = PaxExtensions::new(records).map_while(Result::ok);
    let size = records.find(|record| record.key() == Ok("size"))?;
    size.value().ok()?.parse().ok()
}
