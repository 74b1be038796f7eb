/** What it takes to make objects of a kind, keep them as they should be and remove them. */
export const MANAGE = ['create', 'delete', 'get', 'list', 'patch', 'update', 'watch'];
