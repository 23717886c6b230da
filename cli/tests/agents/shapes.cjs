exports.writeShapes=()=>{}
